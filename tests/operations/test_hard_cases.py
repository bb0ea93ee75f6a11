"""Small inputs that break other tools, each with tiles forced small and without."""

import pyarrow as pa
import pytest

import skyjoin

SQUARE = "POLYGON((0 0,4 0,4 4,0 4,0 0))"


@pytest.fixture(params=[["--tile-rows", 1], []], ids=["tiled", "broadcast"])
def tuning(request):
    if request.param:
        request.getfixturevalue("spilling")
    return ["--ordered", *request.param]


@pytest.fixture
def xmatch(cli, tuning):
    def run(left, right, *options, radius="1arcsec"):
        files = [
            cli.table(name, "ra dec", rows)
            for name, rows in (("a.tsv", left), ("b.tsv", right))
            if rows is not None
        ]
        return cli("xmatch", *files, "--radius", radius, *tuning, *options)

    return run


@pytest.fixture
def join(cli, tuning):
    def run(left, right, *options):
        files = [cli.table(name, "shape", zip(rows)) for name, rows in (("a.tsv", left), ("b.tsv", right))]
        return cli("join", *files, *tuning, *options)

    return run


@pytest.mark.parametrize(
    ("left", "right", "radius", "separation"),
    [
        pytest.param((89.9999, 60), [(90.0001, 60)], "1", 0.36, id="tile edge"),
        pytest.param((0, 89.9999), [(180, 89.9999)], "1", 0.72, id="pole"),
        pytest.param((359.9999, 0), [(0.0001, 0)], "1", 0.72, id="RA wrap"),
        pytest.param((-0.0001, 0), [(360.0001, 0)], "1", 0.72, id="RA modulo 360"),
        pytest.param((10, 0), [(10.9, 0), (11.1, 0)], "1deg", 3240, id="radius wider than a tile"),
        pytest.param((45, -84), [(180.1, -86)], "9.9deg", 33364, id="pixel that query_disc misses"),
        pytest.param((10, 0), [(11, 0)], "1deg", 3600, id="on the radius"),
    ],
)
@pytest.mark.many_cases
def test_one_pair_on_the_sky(xmatch, left, right, radius, separation):
    assert list(map(float, xmatch([left], right, radius=radius).column("sep_arcsec"))) == [
        pytest.approx(separation, rel=1e-3)
    ]


def test_one_to_one_across_tiles(xmatch):
    sides = [(89.9999, 60), (90.0003, 60)], [(89.99995, 60)]
    assert xmatch(*sides, "--find", "nearest").column("n_1") == ["1", "2"]
    assert xmatch(*sides, "--find", "one-to-one").column("n_1") == ["1"]


def test_left_join_where_the_right_has_no_tile(xmatch):
    done = xmatch([(10, 0), (10.01, 0), (200, -50)], [(10, 0)], "--how", "left")
    assert done.pairs("n") == [("1", "1"), ("2", ""), ("3", "")]


@pytest.mark.parametrize("right", [[(180, 0)], []])
def test_no_pairs_give_the_header_alone(xmatch, right):
    assert xmatch([(0, 0)], right)[:2] == (0, "n_1\tra_1\tdec_1\tn_2\tra_2\tdec_2\tsep_arcsec\n")


def test_nan_matches_nothing(xmatch):
    done = xmatch([(10, 0), ("NaN", "NaN")], [(10, 0), ("NaN", "NaN")])
    assert done.pairs("n") == [("1", "1")]
    assert done.err.count("1 without position") == 2


def test_a_row_with_no_proper_motion_stays(cli, tuning):
    left = cli.table("a.tsv", "ra dec pmra pmdec", [(10, 0, "", ""), (20, 0, 0, 1000)])
    right = cli.table("b.tsv", "ra dec", [(10, 0), (20, -16 / 3600)])
    motion = ["--pmra1", "pmra", "--pmdec1", "pmdec", "--epoch1", "2016", "--epoch2", "2000"]
    assert cli("xmatch", left, right, "--radius", 1, *motion, *tuning).pairs("n") == [("1", "1"), ("2", "2")]


@pytest.mark.parametrize("suffix", ["tsv", "csv", "csv.gz", "parquet", "fits", "ecsv", "vot"])
def test_long_identifiers_stay_exact_beside_nulls(cli, tuning, suffix):
    ids = [2061130375579455744, 2061130375579455745]
    left = cli.table("a.tsv", "ra dec", [(1, 0), (2, 0), (3, 0)])
    right = cli.table("b.tsv", "id ra dec", [(ids[0], 1, 0), (ids[1], 3, 0)])
    assert (
        cli("xmatch", left, right, "--radius", 1, "--how", "left", "-o", f"out.{suffix}", *tuning).code == 0
    )
    again = skyjoin.group(f"out.{suffix}", radius=1, ra="ra_1", dec="dec_1")["id_2"]
    assert (again.type, again.to_pylist()) == (pa.int64(), [ids[0], None, ids[1]])


def test_self_match(xmatch):
    assert xmatch([(1, 1), (1, 1), (5, 1)], None).pairs("n") == [("1", "2"), ("2", "1")]


def test_sign_of_zero(xmatch):
    assert xmatch([("01:00:00", "-00:30:00")], [("01:00:00", "+00:30:00"), (15, -0.5)]).pairs("n") == [
        ("1", "2")
    ]


def test_antimeridian_in_metres(xmatch):
    (metres,) = xmatch([(179.99, 0)], [(-179.99, 0)], "--lon", "ra", "--lat", "dec", radius="3km").column(
        "sep_m"
    )
    assert float(metres) == pytest.approx(2223.9, abs=0.1)


@pytest.mark.parametrize("tile_rows", [None, 20_000])
@pytest.mark.slow
def test_pile_up(tile_rows):
    left, right = (
        pa.table({"n": range(50_000), "ra": [10.0] * 50_000, "dec": [dec] * 50_000}) for dec in (0.0, 0.0001)
    )
    result = skyjoin.xmatch(left, right, radius=1, find="nearest", tile_rows=tile_rows)
    assert result["n_1"].to_pylist() == list(range(50_000))
    assert result["n_2"].unique().to_pylist() == [0]


def test_equal_rows_are_not_repeats(cli, tuning):
    left, right = cli.file("a.tsv", "POINT(1 1)\nPOINT(1 1)\n"), cli.file("b.tsv", SQUARE)
    assert cli("join", left, right, *tuning).pairs("col1") == [("POINT(1 1)", SQUARE)] * 2


def test_on_the_grid_lines(join):
    assert join(["POINT(2 2)", "POINT(4 4)", SQUARE], [SQUARE]).column("n_1") == ["1", "2", "3"]


def test_left_join_of_long_shapes(join):
    done = join(["LINESTRING(1 1,3 1)", "LINESTRING(1 3,3 3)"], ["POINT(1 1)"], "--how", "left")
    assert done.pairs("n") == [("1", "1"), ("2", "")]


def test_blank_empty_and_nan_shapes(join):
    left = ["POINT(1 1)", "", "POLYGON EMPTY", "POINT(nan nan)"]
    assert join(left, [SQUARE]).column("n_1") == ["1"]
    assert join(left, [SQUARE], "--predicate", "disjoint").rows == []


def test_bow_tie(join):
    done = join(["POLYGON((0 0,2 2,2 0,0 2,0 0))"], ["POINT(0.2 1)", "POINT(1 0.2)"], "--make-valid")
    assert done.pairs("n") == [("1", "1")]


def test_empty_members_are_ignored(join):
    right = ["MULTIPOINT (EMPTY, (1 1))", "GEOMETRYCOLLECTION (MULTIPOINT (EMPTY, (2 2)), POLYGON EMPTY)"] * 3
    assert join([SQUARE], right, "--predicate", "contains").column("shape_2") == right


def test_other_spellings_are_printed_as_given(join):
    left = [
        "SRID=4326;POINT(1 1)",
        "POINT Z(1 1 99)",
        "point (1 1)",
        "0101000000000000000000F03F000000000000F03F",
    ]
    assert join(left, [SQUARE]).column("shape_1") == left


def test_cut_off_wkt(join):
    join(["POINT(1 1)", "POINT(1"], [SQUARE]).fails(1, "a.tsv, line 3", "'POINT(1'")


@pytest.mark.parametrize(("distance", "expected"), [(0, ["0", "0"]), (1, ["0", "0", "1"])])
def test_distance_zero_and_one(join, distance, expected):
    assert (
        join(["POINT(1 1)", "POINT(4 2)", "POINT(5 2)"], [SQUARE], "--distance", distance).column("distance")
        == expected
    )


def test_nearest_tie(join):
    assert join(["POINT(0 0)"], ["POINT(1 0)", "POINT(-1 0)"], "--find", "nearest").column("n_2") == ["1"]


def test_holes(join):
    sides = ["POLYGON((0 0,9 0,9 9,0 9,0 0),(2 2,2 5,5 2,2 2))"], ["POLYGON((2 2,2 5,5 2,2 2))"]
    assert len(join(*sides, "--predicate", "st_touches").rows) == 1
    assert len(join(*sides, "--predicate", "ST_Contains").rows) == 0


def test_unsplittable_tile(join):
    done = join(["POINT(1 1)"] * 10_000 + ["POINT(1000 1000)"], [SQUARE], "--tile-rows", 500)
    assert done.column("n_1") == [str(n) for n in range(1, 10_001)]
