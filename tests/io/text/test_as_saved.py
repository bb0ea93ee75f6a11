"""A file as people save it gives the rows of a clean one, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import subprocess

import numpy as np
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord

import skyjoin
from skyjoin.io.contract import ReadOptions
from skyjoin.io.text import layout as text_layout
from skyjoin.io.text import records as text_records
from skyjoin.io.text.records import Dialect

CLEAN = "name,ra,dec\nα,10.5,-0.5\nb,187.5,45.25\nc,300,1\n"
VIZIER = (
    "#\n#   VizieR\n#Table\tone:\n#Name: I/1/one\n\nname|RAJ2000|DEJ2000\n |deg|deg\n----|------|-----\n"
    "α   | 10.5| -0.5\nb   |187.5|45.25\nc   |300  | 1\n\n"
    "#Table\ttwo:\n#Name: I/1/two\n\nk|ra|dec\n-|---|---\n7|300|1\n"
)
RULE = "+------+----+-----+\n"
BARRED_ROWS = "| α | 10.5 | -0.5 |\n| b | 187.5 | 45.25 |\n| c | 300 | 1 |\n"
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,ra,dec\nα,"10,5","-0,5"\nb,"187,5","45,25"\nc,300,1\n',
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "padded": CLEAN.replace(",", " , "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "CRLF and a BOM": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR alone": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN[:-1],
    "empty rows": "\n" + CLEAN.replace("\nb", "\n\n,,\n  \nb") + "\n\n",
    "comments and a title": "# made today\nBright stars\n\n" + CLEAN + "# end\n",
    "header after #": "# a list\n#" + CLEAN,
    "capitals": CLEAN.replace("ra,dec", "RA,Dec"),
    "units in names": CLEAN.replace("ra,dec", "RA (deg),DEC [deg]"),
    "a line break in a name": CLEAN.replace("ra,dec", '"ra\n(deg)","dec\r\n(deg)"'),
    "VizieR": VIZIER,
    "sexagesimal": "name,ra,dec\nα,00:42:00,-00:30:00\nb,12 30 00.0,+45 15\nc,20h00m00s,1d00m00s\n",
    "R's row names": '"name" "ra" "dec"\n"1" "α" 10.5 -0.5\n"2" "b" 187.5 45.25\n"3" "c" 300 1\n',
    "psql": CLEAN.replace(",", " | ").replace("dec\n", "dec\n-----+----+----\n") + "(3 rows)\n",
    "a box": f"{RULE}| name | ra | dec |\n{RULE}{BARRED_ROWS}{RULE}",
    "bars at both ends": f"| name | ra | dec |\n{BARRED_ROWS}",
    "hours in the name": "name,RA_hours,dec_deg\nα,0.7,-0.5\nb,12.5,45.25\nc,20,1\n",
    "a sexagesimal longitude": "name,lon,lat\nα,10:30:00,-0:30:00\nb,187:30:00,45:15:00\nc,300:00,1:00\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.fixture
def match(cli):
    def run(content, *options, name="saved.txt"):
        return cli(
            "xmatch",
            cli.file("clean.csv", CLEAN),
            cli.file(name, content),
            "--radius",
            "1mas",
            "--ordered",
            *options,
        )

    return run


def assert_all_found(done):
    assert done.pairs("name") == [(name, name) for name in "αbc"]


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.many_cases
def test_gives_the_rows_of_a_clean_file(match, how):
    assert_all_found(match(SAVED[how]))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1253"])
def test_another_encoding_must_be_named(match, encoding):
    match(CLEAN.encode(encoding)).fails(1, "saved.txt", "--encoding")
    assert_all_found(match(CLEAN.encode(encoding), "--encoding2", encoding))


def test_the_first_of_several_tables_is_used_and_another_can_be_picked(match):
    assert "has 2 tables; using table 1" in match(VIZIER).err
    assert match(VIZIER, "--table2", "two").column("k_2") == ["7"]
    match(VIZIER, "--table2", "3").fails(2, "I/1/one", "I/1/two")


def test_units_and_frames(match):
    sky = SkyCoord([10.5, 187.5, 300], [-0.5, 45.25, 1], unit="deg")
    for header, lon, lat, options in [
        ("ra,dec", sky.ra.hour, sky.dec.deg, ["--ra-unit2", "hour"]),
        ("ra,dec", sky.ra.rad, sky.dec.rad, ["--ra-unit2", "rad"]),
        ("ra_radians,dec_radians", sky.ra.rad, sky.dec.rad, []),
        ("ra_rad,dec_rad", sky.ra.deg, sky.dec.deg, ["--ra-unit2", "deg"]),
        ("l,b", sky.galactic.l.deg, sky.galactic.b.deg, ["--frame2", "galactic"]),
    ]:
        rows = "".join(f"{name},{a},{b}\n" for name, a, b in zip("αbc", lon, lat, strict=True))
        assert_all_found(match(f"name,{header}\n{rows}", *options))


@pytest.mark.parametrize(
    ("content", "code", "phrases"),
    [
        ("name,ra,ra_deg,dec\na,1,1,1\n", 2, ["ra, ra_deg", "--ra2"]),
        ("name,ra_h,dec\na,1,1\n", 2, ["'ra_h'", "--ra-unit2"]),
        ('"name","ra","dec"\n"a",1,1,\n', 1, ["4 fields"]),
        ("name,u,v\na,1,1\n", 2, ["--ra2", "name, u, v"]),
        ("name,l,b\na,1,1\n", 2, ["--frame2 galactic"]),
        ("name,ra,dec\na,1,1\nb,1,91\n", 1, ["saved.txt, line 3", "'91'"]),
        ("name,ra,dec\na,1,1\n\nb,one,1\n", 1, ["saved.txt, line 4", "'one'", "--rejects"]),
        ("name,ra,dec\na,1,1\nb,1\nc,1,1\n", 1, ["line 3", "2 fields"]),
        ("name,ra,dec\na,187:30:00,1\n", 1, ["--ra-unit deg"]),
        ('name,ra,dec\na,1,1\n"b,1\n', 1, ["line 3", "quote"]),
        ("", 1, ["is empty"]),
    ],
)
def test_says_what_is_wrong(match, tmp_path, content, code, phrases):
    match(content, "-o", "out.tsv").fails(code, *phrases)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clean.csv", "saved.txt"]


def test_a_file_with_no_header_has_numbered_columns(match):
    assert match(CLEAN.partition("\n")[2], "--ra2", 2, "--dec2", "col3").column("col1_2") == list("αbc")


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_values_come_out_as_they_went_in(cli, suffix):
    values = [
        "007",
        "2061130375579455745",
        "Macy's",
        'say "hi"',
        '"',
        '"a"',
        "a,b",
        "a\tb",
        "two\nlines",
        " x ",
        "1.50",
        "#1",
        "=1+1",
    ]
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([("v", "ra", "dec"), *((value, n, 0) for n, value in enumerate(values))])
    assert (
        cli(
            "group", "in.csv", "--radius", 1, "--ordered", "--columns", "v,ra,dec", "-o", f"out.{suffix}"
        ).code
        == 0
    )
    with open(f"out.{suffix}", newline="") as file:
        assert [row["v"] for row in csv.DictReader(file, delimiter=",\t"[suffix == "tsv"])] == values
    assert skyjoin.group(f"out.{suffix}", radius=1, columns="v")["v"].to_pylist() == values


def test_a_type_holds_for_the_whole_input(cli):
    rows = [(n / 1000, 0, n, n, n, "") for n in range(1, 90_000)] + [(99, 0, "007", "1.5", "", "")]
    table = skyjoin.group(cli.table("a.tsv", "ra dec code size count nothing", rows), radius=0)
    assert table.select(["code", "size", "count", "nothing"])[-1:].to_pylist() == [
        {"code": "007", "size": 1.5, "count": None, "nothing": None}
    ]
    assert table["count"].type == pa.int64()


def test_quoted_line_breaks_across_splits(cli):
    note = "a line\n" * 40
    with open("in.csv", "w", newline="") as file:
        csv.writer(file).writerows([("note", "ra", "dec"), *((note, n / 100, 0) for n in range(20_000))])
    result = skyjoin.xmatch("in.csv", cli.file("b.csv", "ra,dec\n150,0\n"), radius=1, how="left")
    assert (len(result), result["note_1"].unique().to_pylist(), result["ra_2"].null_count) == (
        20_000,
        [note],
        19_999,
    )


def test_parts_in_a_folder_or_glob(cli):
    header, *rows = CLEAN.splitlines(keepends=True)
    cli.file("parts/1.csv.gz", gzip.compress((header + rows[0]).encode()))
    cli.file("parts/2.csv", header + rows[1] + rows[2])
    cli.file("parts/_SUCCESS", "")
    for name in ("parts", "parts/*.csv*"):
        assert_all_found(cli("xmatch", cli.file("clean.csv", CLEAN), name, "--radius", 1, "--ordered"))
    cli.file("parts/3.csv", "id,ra,dec\n1,1,1\n")
    cli("xmatch", "parts", "--radius", 1).fails(1, "3.csv", "columns differ")


def test_standard_input(cli):
    command = [
        "skyjoin",
        "xmatch",
        "-",
        cli.file("clean.csv", CLEAN),
        "--radius",
        "1",
        "--columns",
        "name_1",
        "--ordered",
    ]
    done = subprocess.run(command, input=gzip.compress(CLEAN.encode()), capture_output=True, check=True)
    assert done.stdout.decode().split() == ["name_1", *"αbc"]


def test_s3(cli, s3):
    s3.create_bucket(Bucket="saved")
    s3.put_object(Bucket="saved", Key="a b/plain.csv", Body=CLEAN.encode())
    s3.put_object(Bucket="saved", Key="parts/one.csv.gz", Body=gzip.compress(CLEAN.encode()))
    assert_all_found(
        cli(
            "xmatch",
            "s3://saved/a b/plain.csv",
            "s3://saved/parts/",
            "--radius",
            1,
            "--ordered",
            "--tile-rows",
            2,
        )
    )


def rows_of(records):
    columns = [records.fields.text(n).to_pylist() for n in range(records.fields.tabs.shape[1])]
    return [list(row) for row in zip(*columns, strict=True)], records.lines.tolist(), records.faults


@pytest.mark.parametrize("delimiter", "\t,;")
def test_the_fast_split_equals_the_general_one(delimiter):
    rng, dialect = np.random.default_rng(1), Dialect(delimiter, 3)
    fields, odds = (
        ["1", "ab", "", " ", '"', "#", "é", "\x01", "\t", "\n", ","],
        np.array([40, 20, 8, 2, 1, 1, 1, 1, 1, 1, 1]),
    )
    for _ in range(300):
        rows = rng.choice(fields, (4, 3, 2), p=odds / odds.sum()).tolist()
        text = "".join(delimiter.join(map("".join, row)) + "\n" for row in rows).encode()
        assert rows_of(text_records.split(bytearray(text), dialect, True)) == rows_of(
            text_records.split_any(bytearray(text), dialect, True)
        )


def test_quoted_fields_equal_those_of_the_csv_module():
    rng = np.random.default_rng(2)
    for _ in range(300):
        rows = [["k", *map("".join, row)] for row in rng.choice(list('ab ",\n\t'), (4, 2, 3)).tolist()]
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        assert (
            rows_of(text_records.split(bytearray(text.getvalue().encode()), Dialect(",", 3), True))[0] == rows
        )


def test_sextractor_lists_its_columns_above_the_rows(match):
    header = (
        "#   1 NUMBER       Running object number\n#   2 FLUX_APER    Flux vector      [count]\n"
        "#   4 ALPHA_J2000  Right ascension (J2000) [deg]\n#   5 DELTA_J2000  Declination [deg]\n"
    )
    done = match(header + "   1  7 8  187.5 45.25\n   2  5 6  300 1\n")
    assert (done.column("name_1"), done.column("FLUX_APER_1_2")) == (["b", "c"], ["8", "6"])
    assert "ALPHA_J2000 (deg)" in done.err


@pytest.mark.parametrize("late_row", ["b\t10\t20", "b\t10 \t 20", "b\t10,0\t20,5"])
def test_a_row_far_down_has_its_say_in_the_layout(late_row):
    head = "id\tra\tdec\n" + "a\t1\t2\n" * 150 + f"{late_row}\n" + "a\t1\t2\n" * 100
    heading = text_layout.examine(head.encode(), ReadOptions())
    assert (heading.layout.dialect.padded, heading.decimal_comma) == (" " in late_row, "," in late_row)


@pytest.mark.parametrize(
    ("text", "names", "reading"),
    [
        ("n,ra,dec\na,1,2\n#1,3,4\n", ["a", "#1"], "read as a row"),
        ("n,ra,dec\n#f00,1,2\n#00f,3,4\n", ["#f00", "#00f"], "read as a row"),
        ("n ra dec\na 1 2\n#b 3 4\n", ["a"], "skipped as a comment"),
    ],
)
def test_a_line_with_a_hash_is_read_where_the_table_shows_what_it_is(cli, text, names, reading):
    done = cli("select", cli.file("a.txt", text))
    assert done.column("n") == names and "starts with #" in done.err and reading in done.err


@pytest.mark.parametrize(("name", "hashed"), [("a", "#b"), ("a", "#3C273"), ("11", "#12")])
@pytest.mark.parametrize("rows_before", [1, 500])
def test_a_line_that_may_be_a_row_or_a_comment_is_malformed_until_settled(cli, name, hashed, rows_before):
    path = cli.file("a.csv", "n,ra,dec\n" + f"{name},1,2\n" * rows_before + f"{hashed},3,4\n# the end\n")
    cli("select", path, "-o", "b.csv").fails(1, f"line {rows_before + 2}", "--comments", "--no-comments")
    assert cli("select", path, "--comments").column("n") == [name] * rows_before
    assert cli("select", path, "--no-comments").column("n") == [name] * rows_before + [hashed]
