"""The definitions in `emr_configs/steps/`, with only the bucket's name changed."""

import pytest

from tests.support import step_definitions, streaming
from tests.support.real_data import real

pytestmark = pytest.mark.usefixtures("small_jobs")


# The others differ from `sky` only in their programs' options, and run in tests/hadoopgis with no cluster.
@pytest.mark.parametrize("name", ["sky", "skewed"])
def test_a_definition_equals_brute_force(hadoop, bucket, name):
    for staged in hadoop.cluster.staged.glob("*/*"):
        bucket.write(f"skyjoin/{staged.relative_to(hadoop.cluster.staged)}", staged.read_bytes())
    for arguments in step_definitions.arguments_of(name, bucket.name):
        hadoop.run("hadoop-streaming", *arguments)
    lines = b"".join(map(bucket.read, bucket.keys(f"results/{name}/pairs/part-"))).split(b"\n")[:-1]
    step_definitions.assert_right(name, lines)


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
