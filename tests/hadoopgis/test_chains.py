"""Whole joins against brute force and against the Hadoop-GIS authors' own result."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import shapely

from tests.support import streaming
from tests.support.real_data import real
from tests.support.runs import SAMPLES

WORLD = "-w -180 -s -90 -e 180 -n 90 -u 1 -g 5"
TESTS = {
    name: getattr(shapely, name)
    for name in ("intersects", "touches", "crosses", "contains", "within", "overlaps", "equals")
} | {"adjacent": shapely.intersects, "dwithin": partial(shapely.dwithin, distance=1.5)}


def shapes(seed):
    """Points, lines and boxes on whole numbers, which meet each other and tile borders in every way."""
    random = np.random.default_rng(seed)
    low = random.integers(-1, 9, (3, 40, 2))
    high = low + random.integers(1, 4, low.shape)
    made = [*shapely.points(low[0]), *shapely.linestrings(np.stack([low[1], high[1]], 1))]
    made += [*shapely.box(*low[2].T, *high[2].T), shapely.box(2, 2, 4, 4)]
    return [f"{seed}.{number}\t{shape.wkt}".encode() for number, shape in enumerate(made)]


def sources(seed, spread_deg):
    """Clumps on both poles, on RA 0 and on corners of HEALPix's base pixels."""
    random = np.random.default_rng(seed)
    centres = np.repeat([[0, 90], [0, -90], [0, 0], [45, 0], [90, 41.8103149]], 50, axis=0)
    ra, dec = (centres + random.normal(0, spread_deg, centres.shape)).T
    ra[:100] = random.uniform(0, 360, 100)
    dec = np.where(abs(dec) > 90, np.sign(dec) * 180 - dec, dec)
    return [b"%d\t%.9f\t%.9f" % row for row in zip(range(len(ra)), ra, dec, strict=True)]


@pytest.mark.parametrize("splits", [2, 8])
@pytest.mark.parametrize("name", TESTS)
@pytest.mark.many_cases
def test_the_planar_chain_equals_brute_force(chain, name, splits):
    left, right = shapes(1), shapes(2)
    grid = f"-w 0 -s 0 -e 8 -n 8 -x {splits} -y {splits} -u 1 -g 2 --margin {1.5 * (name == 'dwithin')}"
    printed = chain(grid, f"-p st_{name} -i 2 -j 2 -d 1.5 --margin-applied", left, right)
    assert printed
    assert streaming.printed_pairs(printed) == streaming.planar_pairs(left, right, TESTS[name], 2)


@pytest.mark.parametrize("name", [*TESTS, "disjoint"])
def test_skewresque_equals_brute_force(run, small_blocks, name):
    left, right = shapes(1), shapes(2)
    Path("hgskewinput").write_bytes(b"\n".join(right))
    printed = run(f"skewresque -p st_{name} -i 2 -j 2 -d 1.5", left).lines
    expected = streaming.planar_pairs(left, right, TESTS.get(name, shapely.disjoint), 2)
    assert sorted(tuple(line.split(b"\x02")) for line in printed) == expected


@pytest.mark.parametrize(
    ("order", "radius_arcsec"), [(0, 1), (12, 1), (16, 1), (13, 10), (6, 600), (0, 150_000)]
)
@pytest.mark.many_cases
def test_the_sky_chain_equals_brute_force(chain, small_blocks, order, radius_arcsec):
    left, right = (
        sources(seed, min(radius_arcsec / 1200, 20))[:: 1 + 2 * (radius_arcsec > 1)] for seed in (1, 2)
    )
    tiling = f"--healpix {order} --ra 2 --dec 3 -u 1 --margin {radius_arcsec}arcsec"
    printed = chain(tiling, f"-p xmatch -i 2,3 -j 2,3 -d {radius_arcsec}arcsec --margin-applied", left, right)
    expected = streaming.sky_pairs(left, right, radius_arcsec)
    assert streaming.printed_separations(printed) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("order", [0, 4, 10, 16])
def test_the_default_margin_covers_a_hundredth_of_a_pixel(chain, order):
    radius_arcsec = 2110 / 2**order
    left, right = (sources(seed, radius_arcsec / 1200) for seed in (1, 2))
    printed = chain(
        f"--healpix {order} --ra 2 --dec 3 -u 1", f"-p xmatch -i 2,3 -j 2,3 -d {radius_arcsec}", left, right
    )
    expected = streaming.sky_pairs(left, right, radius_arcsec)
    assert streaming.printed_separations(printed) == pytest.approx(expected, abs=1e-7)


def test_the_pathology_steps_of_libhadoopgis_equal_brute_force(chain):
    left, right = (streaming.rows_of(SAMPLES / f"pathology_{name}.tsv") for name in "ab")
    for rows, x in ((left, 4999.7), (right, 5000.3)):
        rows.append(b"999" + b"\tacross a border" * 9 + b"\tPOINT (%r 7)" % x)
    printed = chain(
        "-w 0 -s 0 -n 100000 -e 100000 -x 20 -y 20 -u 1 -g 11",
        "-p st_dwithin -i 11 -j 11 -d 1 -f 1,2,4,5,11:1,2,11",
        left,
        right,
    )
    found = [tuple(side.split(b"\t")[0] for side in line.split(b"\x02")) for line in printed]
    pairs = streaming.planar_pairs(left, right, partial(shapely.dwithin, distance=1), 11)
    assert sorted(found) == sorted(tuple(row.split(b"\t")[0] for row in pair) for pair in pairs)
    assert (b"999", b"999") in found and len(found) > 100


@pytest.mark.slow
def test_a_distance_join_of_real_shapes_needs_no_margin_flags(chain):
    left, right = (streaming.rows_of(real(f"plane/osm/{name}.tsv")) for name in ("planet", "europe"))
    printed = chain(f"{WORLD} -x 10000 -y 10000", "-p st_dwithin -i 5 -j 5 -d 0.0001 -f 1:1", left, right)
    a, b = (shapely.from_wkt(streaming.column(rows, 5)) for rows in (left, right))
    pairs = shapely.STRtree(b).query(a, "dwithin", 0.0001).T
    expected = [left[i].split(b"\t")[0] + b"\x02" + right[j].split(b"\t")[0] for i, j in pairs]
    assert sorted(printed) == sorted(expected) and len(expected) == 58_463


def test_one_store_meets_fulton_county(run):
    shutil.copy(real("plane/libhadoopgis/fulton.tsv"), "hgskewinput")
    stores = streaming.rows_of(real("plane/libhadoopgis/atl.stores.tsv"))
    printed = run("skewresque -p st_intersects -i 1 -j 1", stores).lines
    assert printed == [stores[-1] + b"\x02" + streaming.rows_of(Path("hgskewinput"))[0]]


@pytest.mark.slow
def test_the_shell_chain_gives_the_authors_pairs(tmp_path):
    script = f"""
        hgtiler {WORLD} -x 100 -y 100 < "$1/planet.tsv" > tiles1
        hgtiler {WORLD} -x 100 -y 100 < "$1/europe.tsv" > tiles2
        for f in tiles1 tiles2; do map_input_file=$f tagmapper.py tiles1 tiles2 < $f; done |
          LC_ALL=C sort | resque -p st_intersects -i 5 -j 5 | LC_ALL=C sort | hgdeduplicater.py uniq
    """
    command = ["bash", "-eo", "pipefail", "-c", script, "chain", real("plane/osm")]
    streaming.assert_the_authors_pairs(subprocess.check_output(command, cwd=tmp_path).splitlines())
