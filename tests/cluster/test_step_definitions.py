"""The definitions in `emr_configs/steps/`, with only the bucket's name changed."""

import json

import pytest
import shapely

from tests.support import streaming
from tests.support.real_data import REPOSITORY, real

pytestmark = pytest.mark.usefixtures("small_jobs")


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


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("emr_configs/steps/*")), ids=lambda path: path.stem)
def test_a_definition_equals_brute_force(hadoop, bucket, path):
    for staged in hadoop.cluster.staged.glob("*/*"):
        bucket.write(f"skyjoin/{staged.relative_to(hadoop.cluster.staged)}", staged.read_bytes())
    for step in json.loads(path.read_text().replace("BUCKET", bucket.name)):
        hadoop.run("hadoop-streaming", *step["Args"])
    lines = b"".join(map(bucket.read, bucket.keys(f"results/{path.stem}/pairs/part-"))).split(b"\n")[:-1]
    read, expected = BRUTE_FORCE[path.stem]()
    assert len(lines) > 100 and read(lines) == expected


def test_four_steps_on_hdfs_give_the_hadoop_gis_authors_pairs(hadoop):
    def step(inputs, output, mapper, reducer, reducers):
        path = ("-cmdenv", f"PATH={hadoop.cluster.node_python.parent}:/usr/bin:/bin")
        programs = ("-mapper", f"env {mapper}", "-reducer", f"env {reducer}", "-numReduceTasks", reducers)
        hadoop.run("hadoop-streaming", *path, "-input", inputs, "-output", hadoop.uri(output), *programs)

    # Tiles of about a kilometre, so that many shapes and pairs are in several.
    tiler = "hgtiler -w -180 -s -90 -e 180 -n 90 -u 1 -g 5 -x 36000 -y 18000"
    for name, output in (("planet.tsv", "out1"), ("europe.tsv", "out10")):
        step(
            hadoop.write(name, real(f"plane/osm/{name}").read_bytes()),
            output,
            "hgdeduplicater.py cat",
            tiler,
            1,
        )
    tiles = f"{hadoop.uri('out1')},{hadoop.uri('out10')}"
    step(tiles, "joined", "tagmapper.py out1 out10", "resque -p st_intersects -i 5 -j 5", 2)
    step(hadoop.uri("joined"), "pairs", "hgdeduplicater.py cat", "hgdeduplicater.py uniq", 2)
    assert len(hadoop.output_lines("joined")) > 35_340
    streaming.assert_the_authors_pairs(hadoop.output_lines("pairs"))
