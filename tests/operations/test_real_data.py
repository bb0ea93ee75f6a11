"""Published and independently computed answers, on public files as they were downloaded."""

import csv
import shutil
import subprocess
from collections import defaultdict

import pyarrow.compute as pc
import pytest
import shapely
from astropy.table import Table

import skyjoin
from joiner.predicates import PREDICATES
from tests.support.real_data import real, require

NGC188 = "ngc188/gaia_results.fits", "ngc188/2MASS_results.ecsv"
SMALL_SKY = "lsdb/small_sky.csv", "lsdb/small_sky_xmatch.csv"
BRIGHT = "bright/bsc5_vizier.tsv", "bright/hip_main.dat.gz"
HIPPARCOS = {"ra2": 9, "dec2": 10}
EPOCHS = {"epoch1": 2000, "epoch2": 1991.25}
OSM = "osm/planet", "osm/europe"


def xmatch(names, **options):
    return skyjoin.xmatch(*(real(f"sky/{name}") for name in names), **options)


def join(names, **options):
    return skyjoin.join(*(real(f"plane/{name}.tsv") for name in names), **options)


def pairs(result, left, right):
    return sorted(zip(result[left].to_pylist(), result[right].to_pylist(), strict=True))


def lines_of(name, delimiter="\t"):
    with real(name).open() as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.mark.parametrize(
    ("names", "options", "counts"),
    [
        (NGC188, {"radius": 1}, [4305, 4304, 4266, 4265]),
        (NGC188, {"radius": 30}, [12863, 4800, 4767, 4401]),
        (SMALL_SKY, {"radius": 36}, [103, 103, 101, 101]),
        (BRIGHT, {"radius": 3, **HIPPARCOS}, [8223, 8223]),
        (BRIGHT, {"radius": 3, **HIPPARCOS, **EPOCHS, "pmra2": 13, "pmdec2": 14}, [8539, 8539]),
        (BRIGHT, {"radius": 3, **HIPPARCOS, **EPOCHS, "pmra1": "pmRA", "pmdec1": "pmDE"}, [8588]),
        (("hcg7/HCG7_2MASS.tbl", "hcg7/HCG7_SDSS_photo.dat"), {"radius": 1}, [23, 23]),
        (("galaxies/arp_vizier.tsv", "galaxies/NGC.csv"), {"radius": 60}, [308, 211]),
        (
            ("cds_xmatch/posList.csv", "cds_xmatch/query_res.csv"),
            {"radius": 5, "ra2": "RAJ2000", "dec2": "DEJ2000"},
            [11, 6],
        ),
    ],
)
@pytest.mark.slow
def test_sky_counts(names, options, counts):
    for find, count in zip(["all", "nearest", "nearest-right", "one-to-one"], counts, strict=False):
        assert len(xmatch(names, find=find, tile_rows=1000, **options)) == count


@pytest.mark.parametrize(("motion", "agreeing"), [({}, 8180), (EPOCHS | {"pmra2": 13, "pmdec2": 14}, 8491)])
@pytest.mark.slow
def test_henry_draper_numbers_agree(motion, agreeing):
    assert len(xmatch(BRIGHT, radius=3, where="HD_1 == col72_2", **HIPPARCOS, **motion)) == agreeing


def test_separations_are_those_of_cds():
    result = xmatch(
        ("cds_xmatch/posList.csv", "cds_xmatch/query_res.csv"), radius=5, ra2="RAJ2000", dec2="DEJ2000"
    )
    assert result["sep_arcsec"].to_pylist() == pytest.approx(result["angDist_2"].to_pylist(), abs=1e-5)


@pytest.mark.parametrize(
    ("ending", "radius", "neighbors"), [("", 36, 1), ("_0_005", 18, 1), ("_3n_2t", 7200, 3)]
)
def test_matches_that_lsdb_expects(ending, radius, neighbors):
    result = xmatch(SMALL_SKY, radius=radius, find="nearest", neighbors=neighbors, tile_rows=30).to_pydict()
    found = dict(zip(zip(result["id_1"], result["id_2"], strict=True), result["sep_arcsec"], strict=True))
    expected = lines_of(f"sky/lsdb/xmatch_correct{ending}.csv", ",")[1:]
    assert found == pytest.approx(
        {(int(a), int(float(b))): float(degrees) * 3600 for _, a, b, degrees in expected}
    )


@pytest.mark.parametrize(
    ("find", "theirs"), [("all", "all"), ("nearest", "best1"), ("nearest-right", "best2")]
)
@pytest.mark.slow
def test_stilts_agrees(find, theirs, tmp_path):
    require(shutil.which("stilts"), "needs STILTS")
    gaia, twomass = (real(f"sky/{name}") for name in NGC188)
    # Debian's STILTS reads no ECSV.
    Table.read(twomass)["RAJ2000", "DEJ2000"].write(tmp_path / "twomass.vot", format="votable")
    tables = [f"in1={gaia}", f"in2={tmp_path / 'twomass.vot'}"]
    numbering = [f"icmd{n}=addcol row{n} $0" for n in (1, 2)]
    options = [
        "matcher=sky",
        "params=30",
        "values1=ra dec",
        "values2=RAJ2000 DEJ2000",
        f"find={theirs}",
    ]
    output = ["ocmd=keepcols 'row1 row2'", "ofmt=csv-noheader", "progress=none"]
    done = subprocess.run(
        ["stilts", "tmatch2", *tables, *numbering, *options, *output], capture_output=True, check=True
    )
    # With a radius of 0 each row is a group of its own, so its group_id is its row number.
    left, right = (skyjoin.group(real(f"sky/{name}"), radius=0) for name in NGC188)
    ours = skyjoin.xmatch(left, right, radius=30, find=find, tile_rows=500)
    assert pairs(ours, "group_id_1", "group_id_2") == sorted(
        tuple(map(int, line.split(b","))) for line in done.stdout.split()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("formats/gaia_archive.ecsv", 5),
        ("formats/gaia_archive.vot", 2),
        ("formats/sdss_table1.csv", 18),
        ("formats/vizier_tab_globulars.tsv", 50),
        ("hats_delve", 18_423),
    ],
)
@pytest.mark.many_cases
def test_each_row_of_an_export_finds_itself(name, rows):
    result = xmatch((name, name), radius=1, find="nearest")
    assert (len(result), pc.max(result["sep_arcsec"]).as_py()) == (rows, 0)


@pytest.mark.parametrize("tile_rows", [None, 2000])
@pytest.mark.slow
def test_the_pairs_of_the_hadoop_gis_authors(tile_rows):
    expected = sorted((int(a), int(b)) for a, b in lines_of("plane/osm/hadoopgis_pairs.tsv"))
    assert len(expected) == 35_340
    assert pairs(join(OSM, tile_rows=tile_rows), "col1_1", "col1_2") == expected


@pytest.mark.parametrize(
    ("names", "options", "count"),
    [
        (OSM, {"predicate": "touches"}, 14_531),
        (OSM, {"predicate": "contains"}, 16_739),
        (OSM, {"predicate": "within"}, 16_951),
        (OSM, {"predicate": "overlaps"}, 845),
        (OSM, {"predicate": "equals"}, 13_726),
        (OSM, {"predicate": "dwithin", "distance": 0.0001}, 58_463),
        (("naturalearth/places_10m", "naturalearth/countries_110m"), {"predicate": "within"}, 6871),
        (("naturalearth/rivers_50m", "naturalearth/countries_110m"), {"predicate": "intersects"}, 642),
        (("naturalearth/rivers_50m", "naturalearth/countries_110m"), {"predicate": "crosses"}, 335),
        (("naturalearth/rivers_50m", "naturalearth/countries_110m"), {"predicate": "within"}, 307),
    ],
)
@pytest.mark.slow
def test_planar_counts(names, options, count):
    assert len(join(names, tile_rows=4000 if names is OSM else 200, columns="col1_1", **options)) == count


def test_apostrophes_come_out_as_they_went_in(cli):
    airports = real("plane/naturalearth/airports_10m.tsv")
    done = cli("join", airports, cli.file("far.tsv", "POINT(999 999)\n"), "--how", "left-only", "--ordered")
    assert done.out.partition("\n")[2] == airports.read_text()


def test_a_row_with_a_field_too_many_is_named(cli):
    files = (real(f"plane/libhadoopgis/{name}.tsv") for name in ("atl.stores", "fulton"))
    cli("join", *files).fails(1, "atl.stores.tsv, line 22")


@pytest.mark.parametrize("name", sorted(set(PREDICATES) - {"st_adjacent", "st_contains_properly"}))
@pytest.mark.slow
def test_the_jts_suite(cli, name):
    shapes = {case: {"a": a, "b": b} for case, _, a, b, _ in lines_of("plane/relate/cases.tsv")}
    expected, sides = set(), defaultdict(list)
    for case, predicate, order, result in lines_of("plane/relate/predicates.tsv"):
        # GEOS itself differs from JTS on this one.
        if predicate.lower().startswith(name[3:].replace("_", "")) and (case, name) != (
            "validate/TestRelatePL#2",
            "st_equals",
        ):
            for side, letter in enumerate(order):
                sides[side].append((case + order, shapes[case][letter]))
            if result == "true" and not shapely.is_empty(shapely.from_wkt(list(shapes[case].values()))).any():
                expected.add(case + order)
    files = [cli.table(f"{side}.tsv", "case wkt", rows) for side, rows in sides.items()]
    done = cli(
        "join",
        *files,
        "--predicate",
        name,
        "--where",
        "n_1 == n_2",
        "--columns",
        "case_1",
        "--tile-rows",
        300,
    )
    assert expected and set(done.column("case_1")) == expected
