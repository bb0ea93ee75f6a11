"""Each way in which libhadoopgis lost or invented pairs."""

import math
from pathlib import Path

import pytest

GRID = "-w 0 -s 0 -e 10 -n 10 -x 2 -y 2 -u 1 -g 2"
INTERSECTS = "-p st_intersects -i 2 -j 2"


def tagged(left, right):
    return [b"t\t%d\t%s\t%s" % (tag, row.split(b"\t")[0], row) for tag, row in ((1, left), (2, right))]


@pytest.mark.parametrize(
    ("apart", "distance", "count"), [(0.9999, 1, 1), (1.0001, 1, 0), (0, 0, 1), (1e-9, 0, 0)]
)
def test_dwithin_is_the_true_distance(run, apart, distance, count):
    # This direction is between two corners of a buffer.
    right = b"b\tPOINT (%r %r)" % (apart * math.cos(0.1), apart * math.sin(0.1))
    assert (
        len(
            run(
                f"resque -p st_dwithin -i 2 -j 2 -d {distance} --margin-applied",
                tagged(b"a\tPOINT (0 0)", right),
            ).lines
        )
        == count
    )


@pytest.mark.parametrize("margin", ["", "--margin 0.001"])
def test_the_default_margin_finds_pairs_across_a_tile_border(chain, margin):
    sides, join = ([b"a\tPOINT (4.98 1)"], [b"b\tPOINT (5.02 1)"]), "-p st_dwithin -i 2 -j 2 -d 0.05"
    assert chain(f"{GRID} {margin}", join, *sides) == [b"a\ta\tPOINT (4.98 1)\x02b\tb\tPOINT (5.02 1)"]


def test_a_margin_of_zero_gives_only_the_tiles_that_a_shape_meets(run):
    row = [b"a\tPOINT (4.98 1)"]
    assert [len(run(f"hgtiler {GRID} {margin}", row).lines) for margin in ("", "--margin 0")] == [2, 1]


@pytest.mark.parametrize(
    ("tiling", "join", "distance", "rows"),
    [
        (GRID, "-p st_dwithin -i 2", "0.3", [b"a\tPOINT (4.9 1)", b"b\tPOINT (5.1 1)"]),
        # This tile is 2 wide, and its name makes it 10.
        (
            "-w 1000004 -s 0 -e 1000008 -n 100 -x 2 -y 1 -u 1 -g 2",
            "-p st_dwithin -i 2",
            "0.09",
            [b"a\tPOINT (1000005.96 1)", b"b\tPOINT (1000006.04 1)"],
        ),
        (
            "--healpix 10 --ra 2 --dec 3 -u 1",
            "-p xmatch -i 2,3",
            "20arcsec",
            [b"a\t0\t0.002", b"b\t0\t-0.002"],
        ),
    ],
)
def test_a_distance_beyond_the_default_margin_is_refused(run, chain, tiling, join, distance, rows):
    tagged = run("tagmapper.py a", run(f"hgtiler {tiling}", rows).lines, map_input_file="a").lines
    refused = run(f"resque {join} -d {distance}", sorted(tagged))
    assert (refused.code, refused.out) == (2, b"")
    assert f"--margin {distance}, and add --margin-applied" in refused.err
    assert len(chain(f"{tiling} --margin {distance}", f"{join} -d {distance} --margin-applied", rows)) == 2


@pytest.mark.parametrize(
    ("flags", "code"), [("-p st_dwithin -d 1e-9", 2), ("-p st_dwithin -d 0", 0), ("-p st_touches -d 1", 0)]
)
def test_tiles_of_unknown_size_cover_no_distance(run, flags, code):
    assert run(f"resque {flags} -i 2 -j 2", tagged(b"a\tPOINT (0 0)", b"b\tPOINT (0 0)")).code == code


def test_disjoint_is_refused_by_resque_and_is_complete_in_skewresque(run):
    rows = tagged(b"a\tPOINT (0 0)", b"b\tPOINT (1 1)")
    refused = run("resque -p st_disjoint -i 2 -j 2", rows)
    assert refused.code == 2 and "`skyjoin join` or skewresque" in refused.err
    assert len(run("resque -p st_disjoint -i 2 -j 2 --within-tiles", rows).lines) == 1
    Path("hgskewinput").write_text("POINT (1e9 1e9)\n")
    assert run("skewresque -p st_disjoint -i 1 -j 1", b"POINT (0 0)") == (
        0,
        b"POINT (0 0)\x02POINT (1e9 1e9)\n",
        "",
    )


def test_invalid_shapes_are_counted(run):
    tiled = run(f"hgtiler {GRID}", [b"a\tPOLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))"])
    assert len(tiled.lines) == 1 and "compared as repaired: 1" in tiled.err


def test_edge_tiles_reach_outward(run):
    assert run(f"hgtiler {GRID}", b"a\tPOINT (-50 1e30)").lines == [b"0-5-5-10\ta\ta\tPOINT (-50 1e30)"]


def test_edges_are_exact_though_their_names_are_rounded(run):
    rows = [b"a\tPOINT (0.33333331 0)", b"b\tPOINT (0.33333334 0)"]
    tiled = run("hgtiler --margin 0 -w 0 -s 0 -e 1 -n 1 -x 3 -y 1 -u 1 -g 2", rows).lines
    assert [line.split(b"\t")[0] for line in tiled] == [b"0-0-0.333333-1", b"0.333333-0-0.666667-1"]


def test_tiles_that_would_look_alike_get_more_digits(run):
    tiled = run("hgtiler -w 1e7 -s 0 -e 10000002 -n 1 -x 2 -y 1 -u 1 -g 2", b"a\tPOINT (10000001 0)").lines
    assert [line.split(b"\t")[0] for line in tiled] == [b"10000000-0-10000001-1", b"10000001-0-10000002-1"]


def test_uids_are_text_and_may_repeat(chain):
    left = [
        b"007\tPOINT (1 1)\tx",
        b"007\tPOINT (1 1)\ty",
        b"NGC 1\tPOINT (1 1)",
        b"9" * 30 + b"\tPOINT (1 1)",
    ]
    expected = [row.split(b"\t")[0] + b"\t" + row + b"\x02b\tb\tPOINT (1 1)" for row in left]
    assert chain(GRID, INTERSECTS, left, [b"b\tPOINT (1 1)"]) == sorted(expected)


def test_rows_are_kept_whole(chain):
    row = b"Macy's\tPOINT (1 1)\t\"caf\xe9\t\t"
    assert chain(GRID, INTERSECTS, row, row) == [b"Macy's\t" + row + b"\x02Macy's\t" + row]


@pytest.mark.parametrize(
    ("names", "path", "tag"),
    [
        ("out1 out10", "s3://b/out10/part-00000", 2),
        ("out1 out10", "s3://b/out1/part-00000", 1),
        ("out10 out1", "file:/out10x/out1/part-00000", 2),
        ("out1 out10", "file:/x/out10.tsv", 2),
        ("s3://b/x/ s3://b/x/y/", "s3://b/x/y/part-00000", 2),
        ("a p", "s3://b/a/part-00000", 1),
    ],
)
def test_the_tag_prefers_a_whole_path_component(run, names, path, tag):
    assert run(f"tagmapper.py {names}", b"t\tu\tr\t", mapreduce_map_input_file=path).lines == [
        b"t\t%d\tu\tr\t" % tag
    ]


def test_a_path_with_neither_name_is_an_error(run):
    code, out, err = run("tagmapper.py out1 out2", b"t\tu\tr\n", map_input_file="/data/other")
    assert (code, out) == (1, b"")
    assert "/data/other" in err


def test_uniq_drops_repeats_anywhere_in_a_run(run, small_blocks):
    long_run = [b"k\t%d" % (number % 700) for number in range(3000)]
    lines = [b"a\t1", b"a\t2", b"a\t1", *long_run, b"a\t1"]
    assert run("hgdeduplicater.py uniq", lines).lines == [b"a\t1", b"a\t2", *long_run[:700], b"a\t1"]


@pytest.mark.parametrize(("fields", "warns"), [("1:1", False), ("2,1", False), ("2:1", True), ("1:2", True)])
def test_fields_without_the_uid_warn(run, fields, warns):
    result = run(f"resque {INTERSECTS} -f {fields}", tagged(b"a\tPOINT (0 0)", b"b\tPOINT (0 0)"))
    assert len(result.lines) == 1
    assert ("leaves out the UID" in result.err) == warns


@pytest.mark.parametrize(
    ("command", "lines", "reason"),
    [
        (f"hgtiler {GRID}", [b"a\tPOINT (0 0)", b"b\tPOINT (0"], "'POINT (0'"),
        (f"hgtiler {GRID}", [b"a\tPOINT (0 0)", b"b\tPOINT (0 \xff)"], "not a valid"),
        (f"hgtiler {GRID}", [b"a\tPOINT (0 0)", b"b,POINT (0 0)"], "no field 2"),
        ("hgtiler --healpix 3 --ra 2 --dec 3 -u 1", [b"a\t1\t2", b"b\t1\t90.5"], "Dec 90.5"),
        ("hgtiler --healpix 3 --ra 2 --dec 3 -u 1", [b"", b"id\tra\tdec"], "RA 'ra'"),
        ("hgtiler --healpix 3 --ra 2 --dec 3 -u 1", [b"a\t1\t2", b"b\tinf\t0"], "RA 'inf'"),
        (f"resque {INTERSECTS}", [b"s\t1\ta\ta\tPOINT (0 0)", b"t\t1\tb\tb\tPOLYGON"], "'POLYGON'"),
        (f"resque {INTERSECTS}", [b"t\t1\ta\ta\tPOINT (0 0)", b"t\t3\tb\tb\tPOINT (0 0)"], "1 or 2"),
        ("resque -p st_touches -i 2", tagged(b"a\tPOINT (0 0)", b"b\tPOINT (0 0)"), "self-join"),
        ("skewresque -p st_touches -i 1 -j 1", [b"POINT (0 0)", b"CIRCLE"], "'CIRCLE'"),
    ],
)
def test_a_bad_line_fails_and_is_named(run, command, lines, reason):
    Path("hgskewinput").write_text("")
    result = run(command, lines)
    assert result.code == 1
    assert "standard input, line 2" in result.err
    assert reason in result.err


def test_a_missing_or_bad_small_side_fails(run):
    command = "skewresque -p st_intersects -i 1 -j 1"
    assert (run(command).code, "no file hgskewinput" in run(command).err) == (1, True)
    Path("hgskewinput").write_text("POINT (0 0)\nPOINT\n")
    assert (run(command).code, "hgskewinput, line 2" in run(command).err) == (1, True)


@pytest.mark.parametrize("stdin", [b"", b"\n\t\n"])
@pytest.mark.parametrize(
    "command",
    [
        f"hgtiler {GRID}",
        "hgtiler --healpix 3 --ra 2 --dec 3 -u 1 --margin 1",
        "tagmapper.py a",
        f"resque {INTERSECTS}",
        f"skewresque {INTERSECTS}",
    ],
)
def test_empty_input_is_fine(run, command, stdin):
    Path("hgskewinput").write_bytes(stdin)
    assert run(command, stdin, map_input_file="a") == (0, b"", "")
