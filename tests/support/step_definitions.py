"""The definitions in `emr_configs/steps/`, and their results by brute force."""

import json

import pytest
import shapely

from tests.support import streaming
from tests.support.real_data import REPOSITORY

FOLDER = REPOSITORY / "emr_configs/steps"


def sample(name):
    return streaming.rows_of(REPOSITORY / "sampledata" / f"{name}.tsv")


def planar(name, field):
    pairs = streaming.planar_pairs(sample(f"{name}_a"), sample(f"{name}_b"), shapely.intersects, field)
    return streaming.printed_pairs, pairs


def sky():
    separations = streaming.sky_pairs(sample("optical"), sample("infrared"), 1)
    return streaming.printed_separations, pytest.approx(separations, abs=1e-7)


def skewed():
    pairs = streaming.planar_pairs(sample("stores"), sample("county"), shapely.within, 1)
    return lambda lines: sorted(tuple(line.split(b"\x02")) for line in lines), pairs


BRUTE_FORCE = {"osm": lambda: planar("osm", 5), "pathology": lambda: planar("pathology", 11)}
BRUTE_FORCE |= {"sky": sky, "skewed": skewed}


def arguments_of(name, bucket_name):
    """Those of each step."""
    text = (FOLDER / f"{name}.json").read_text().replace("BUCKET", bucket_name)
    return [step["Args"] for step in json.loads(text)]


def assert_right(name, lines):
    read, expected = BRUTE_FORCE[name]()
    assert len(lines) > 100 and read(lines) == expected
