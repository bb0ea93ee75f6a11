"""A file that is cut short or has a wrong byte gives rows that can be trusted, or an error that names it."""

import warnings
from pathlib import Path

import numpy as np
import pytest

import skyjoin
from tests.support import sample_files
from tests.support.sample_files import ENDINGS, NAMES, ROW_COUNT

# These end with any line, so a cut file looks like a shorter one.
LINES = ("csv", "tsv", "txt", "reg", "ecsv", "ipac", "mrt")
# Their rows are under a checksum, so a wrong byte cannot change one. Arrow's zstd frames have none.
CHECKSUMS = ("csv.gz", "csv.bz2", "zip", "kmz", "xlsx", "ods")
SEVERAL_FILES = {
    "parts": ["a.parts/_schema.json"],
    "shp": ["a.shp", "a.dbf", "a.shx"],
    "gdb": ["a.gdb/a00000009.gdbtable", "a.gdb/a00000009.gdbtablx"],
}
TRIALS = [1, pytest.param(10, marks=pytest.mark.slow)]


def read(name):
    """The rows and skyjoin's warnings. None if the file is refused, as it must be by its name."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            # The region holds every row, and has their positions parsed.
            table = skyjoin.select(name, in_="cone(0, 0, 180)", ordered=True, workers=1)
        except (skyjoin.InputError, skyjoin.UsageError) as error:
            assert name in str(error)
            return None
    table.validate(full=True)
    rows = [tuple(row.values()) for row in table.to_pylist()]
    return rows, [str(one.message) for one in said if one.category is skyjoin.SkyjoinWarning]


def damaged_readings(ending, trials, damage):
    """The whole file's rows, and the reading of each damaged copy that was not refused."""
    name = sample_files.write(f"a.{ending}")
    whole, _ = read(name)
    assert sorted(value for row in whole for value in row if value in NAMES) == NAMES
    rng, readings = np.random.default_rng([trials, ENDINGS.index(ending)]), []
    for path in map(Path, SEVERAL_FILES.get(ending, [name])):
        content = path.read_bytes()
        # Much of some formats is padding, where damage would show nothing.
        places = np.flatnonzero(~np.isin(np.frombuffer(content, np.uint8), list(b"\0 ")))
        for place in rng.choice(places, trials):
            path.write_bytes(damage(content, place, rng))
            readings.append(read(name))
        path.write_bytes(content)
    return whole, [reading for reading in readings if reading]


def cut(content, place, rng):
    return content[:place]


def flipped(content, place, rng):
    return content[:place] + bytes([content[place] ^ rng.integers(1, 256)]) + content[place + 1 :]


@pytest.mark.parametrize("trials", TRIALS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cut_file_never_passes_for_whole_if_its_format_can_tell(cli, ending, trials):
    whole, readings = damaged_readings(ending, trials, cut)
    for rows, said in readings:
        if ending in LINES:
            assert rows[:-1] == whole[: max(len(rows) - 1, 0)]
        elif ending == "arrows":
            assert rows == whole[: len(rows)] and "cut short" in said[0]
        else:
            assert rows == whole


@pytest.mark.parametrize("trials", TRIALS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_wrong_byte_is_noticed_or_its_harm_stays_near(cli, ending, trials):
    """With no checksum a byte may change a value, a column's name or type, or join two lines."""
    whole, readings = damaged_readings(ending, trials, flipped)
    for rows, _ in readings:
        if ending in CHECKSUMS:
            assert rows == whole
        else:
            assert ROW_COUNT - 2 <= len(rows) <= ROW_COUNT + 1
