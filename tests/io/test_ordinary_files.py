"""Files that people really have. Most hold one source, at the position of `ref.csv`."""

import json
import os
import tarfile
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table

import skyjoin

SOURCE = {"n": ["a"], "ra": [150.125], "dec": [-2.5]}
GALACTIC = SkyCoord(150.125, -2.5, unit="deg").galactic
CSV = "n,ra,dec\na,150.125,-2.5\n"


@pytest.fixture
def match(cli):
    def run(name, *options, content=None, reference="150.125,-2.5"):
        if content is not None:
            cli.file(name, content)
        return cli(
            "xmatch",
            name,
            cli.file("ref.csv", f"id,ra,dec\nA,{reference}\n"),
            "--radius",
            "1arcsec",
            *options,
        )

    return run


def zipped(name, members):
    with zipfile.ZipFile(name, "w") as archive:
        for inner, content in members.items():
            archive.writestr(inner, content)
    return name


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("n,ra,dec\na,10:00:30,–02:30:00\n", ""),
        ("n,ra,dec\na,10\u00a000\u00a030,−02\u202f30\u200900\n", ""),
        ("n,ra,dec\na,150.125,–2.5\n", ""),
        ("n,coords\na,10 00 30.0 -02 30 00\n", ""),
        ("n,ra_dec\na,150.125 -2.5\n", ""),
        ('n,where\na,"(150.125, -2.5)"\n', "--position1 where"),
        ("n,where\na,10h00m30s-02d30m00s\n", "--position1 2"),
        ("n,RAh,RAm,RAs,DE-,DEd,DEm,DEs\na,10,00,30.0,-,02,30,00\n", ""),
        ("n,RAh,RAm,RAs,DE-,DEd,DEm,DEs\na,10,00,30.0,-,02,30,\n", "--ra1 RAh --dec1 DEd"),
        ("n,ra_h,ra_m,ra_s,dec_d,dec_m,dec_s\na,10,0,30,-2,30,0\n", ""),
        ("a,10,00,30.0,-,02,30,00\n", "--ra1 2,3,4 --dec1 5,6,7,8"),
        ("a,150,7.5,-02,30\n", "--ra1 2,3 --dec1 4,5 --ra-unit1 deg"),
        (
            "a  150.125 -2.5  12.1 x\nbb  10.5    3.25\nc   11.5    3.25       y\n",
            "--input-format1 fixed --ra1 2 --dec1 3",
        ),
        ('# Region file format: DS9\nfk5\ncircle(150.125,-2.5,3.0")\npoint(1:00:00,+2:00:00)\n', ""),
        (f'# Region file format: DS9\ngalactic\ncircle({GALACTIC.l.deg},{GALACTIC.b.deg},3.0")\n', ""),
    ],
)
def test_a_position_is_found_however_it_is_written(match, content, options):
    assert match("a.txt", *options.split(), content=content).column("id_2") == ["A"]


@pytest.mark.parametrize("row", ["33.25S,070.5W", "S33 15.000,W70 30.000", "33°15'S,70°30'W"])
def test_points_of_the_compass(match, row):
    assert match("a.csv", content=f"n,lat,lon\np,{row}\n", reference="-70.5,-33.25").column("n_1") == ["p"]


def test_the_sign_of_zero_degrees_is_kept_or_asked_for(match):
    text = "n,RAh,RAm,DEd,DEm\na,10,0.5,-00,30\n"
    assert match("a.csv", content=text, reference="150.125,-0.5").column("n_1") == ["a"]
    pq.write_table(pa.table({"RAh": [10], "RAm": [0.5], "DEd": [0], "DEm": [30]}), "a.parquet")
    match("a.parquet").fails(1, "row 1", "minus sign")


@pytest.mark.parametrize(
    ("content", "code", "phrases"),
    [
        ("n,lon,lat\np,33.25S,70.5W\n", 1, ["line 2", "swapped"]),
        ('n,coordinates\np,"48.85, 2.35"\n', 2, ["--position1 coordinates"]),
        ("n,coords\np,10 00 30\n", 1, ["line 2", "not an angle"]),
        ("RAh,RAm,DE-,DEd,DEm\n10,61,-,2,30\n", 1, ["RAm", "more than 60"]),
        ("RAh,RAm,DE-,DEd,DEm\n10,1,x,2,30\n", 1, ["no sign"]),
        ("# Region file format: DS9\nimage\ncircle(10,10,3)\n", 1, ["region 1", "pixels"]),
        ("# Region file format: DS9\nfk5\nblob(10,10,3)\n", 1, ["DS9"]),
        ("n,ra,dec\nb,-999,-30\n", 1, ["--null"]),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), 1, ["HDF5"]),
    ],
)
def test_what_is_in_doubt_is_named(match, content, code, phrases):
    match("a.txt", content=content).fails(code, *phrases)


def test_a_tar_archive_is_named(match, cli):
    with tarfile.open("a.tar.gz", "w:gz") as tar:
        tar.add(cli.file("a.csv", CSV))
    match("a.tar.gz").fails(1, "a tar archive")


def test_fields_and_shared_columns_can_be_imported(match, cli):
    for name, text in {
        "f": "RAh,RAm,DE-,DEd,DEm\n10,0.5,-,2,30\n",
        "g": "n,coords\na,10 00 30 -2 30\n",
    }.items():
        assert (
            cli(
                "import", name, cli.file("a.csv", text), "--db", "db", *["--position", 2] * (name == "g")
            ).code
            == 0
        )
        assert match(f"db:{name}", "--db", "db").column("id_2") == ["A"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "fits"])
def test_fill_values_are_missing(match, suffix):
    mags = np.array([1e20, 2, 3], float if suffix == "csv" else np.float32)
    table = Table(
        {
            "n": ["a", "b", "none"],
            "ra": [150.125, -999, 1],
            "dec": [-2.5, -30, -999],
            "m": mags,
            "k": [-999, 1, 2],
        }
    )
    table.write(f"a.{suffix}")
    done = match(f"a.{suffix}", "--null1", "-999,1e20,none", "--how", "left", "--ordered", "--tile-rows", 2)
    assert [(row["n_1"], row["id_2"]) for row in done.rows] == [("a", "A"), ("b", ""), ("", "")]
    assert (done.rows[0]["m_1"], done.rows[0]["k_1"]) == ("", "") and "2 without position" in done.err
    assert skyjoin.xmatch(f"a.{suffix}", "ref.csv", radius=1, null=-999)["k_1"].to_pylist() == [None]


@pytest.mark.parametrize(("row", "unit"), [("10.0083333,-2.5", "hour"), ("2.62017554,-0.04363323", "rad")])
def test_no_pairs_among_small_angles_brings_a_hint_that_works(match, row, unit):
    assert f"--ra-unit1 {unit}" in (first := match("a.csv", content=f"ra,dec\n{row}\n")).err
    assert "--ra-unit2" not in first.err
    assert len((second := match("a.csv", "--ra-unit1", unit)).rows) == 1 and "hint" not in second.err


@pytest.mark.parametrize("unit", ["[deg]", "sky angle"])
def test_a_stated_unit_ends_the_question(match, unit):
    columns = [fits.Column(name, "D", unit, array=SOURCE[name]) for name in ("ra", "dec")]
    fits.BinTableHDU.from_columns(columns).writeto("a.fits")
    assert match("a.fits").code == (0 if unit == "[deg]" else 2)
    assert len(match("a.fits", "--ra-unit1", "deg").rows) == 1


def test_a_machine_readable_table(match):
    Table({"n": ["a", "b"], "at": SkyCoord([150.125, 3], [-2.5, 4], unit="deg")}).write(
        "a.txt", format="ascii.mrt"
    )
    assert match("a.txt").column("n_1") == ["a"]
    old = SkyCoord(150.125, -2.5, unit="deg", frame="fk4").icrs
    text = Path("a.txt").read_text().replace("Right Ascension (hour)", "Right Ascension (B1950)")
    assert match("b.txt", content=text, reference=f"{old.ra.deg},{old.dec.deg}").column("n_1") == ["a"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods"])
def test_a_spreadsheet_with_a_title_and_empty_rows(match, name):
    cells = [
        [None, "My targets"],
        [],
        [None, "n", "ra", "dec", "code"],
        [None, 7, 150.125, -2.5, "007"],
        [],
        [None, 8, "1:00:00", 3, "x"],
    ]
    with pd.ExcelWriter(name) as book:
        pd.DataFrame([["notes"]]).to_excel(book, sheet_name="about", header=False, index=False)
        pd.DataFrame(cells).to_excel(book, sheet_name="targets", header=False, index=False)
    assert match(name).rows == match(name, "--table1", "targets").rows
    assert list(match(name).rows[0].items())[:4] == [
        ("n_1", "7"),
        ("ra_1", "150.125"),
        ("dec_1", "-2.5"),
        ("code_1", "007"),
    ]


def test_the_tables_of_a_mosaic(match, cli):
    header = fits.BinTableHDU(Table({"Field Header Card": ["SIMPLE"]}), name="LDAC_IMHEAD")
    chips = [
        fits.BinTableHDU(Table({"NUMBER": [n], "ALPHA_J2000": [150.125], "DELTA_J2000": [-2.5]}))
        for n in (1, 2)
    ]
    fits.HDUList([fits.PrimaryHDU(), header, chips[0], header.copy(), chips[1]]).writeto("a.fits")
    match("a.fits").fails(2, "tables 2, 4", "--table all")
    assert match("a.fits", "--table1", "all", "--ordered").column("NUMBER_1") == ["1", "2"]
    assert cli("import", "t", "a.fits", "--table", "all", "--db", "db").code == 0
    assert match("db:t", "--db", "db", "--ordered").column("NUMBER_1") == ["1", "2"]


def test_zipped_tables(match):
    assert match(zipped("a.zip", {"a.csv": CSV})).column("n_1") == ["a"]
    parts = {
        "t/a.csv": CSV,
        "t/b.csv": CSV.replace("\na", "\nb"),
        "__MACOSX/t/._a.csv": "\0",
        "t/.DS_Store": "\0",
    }
    assert match(zipped("b.zip", parts), "--ordered").column("n_1") == ["a", "b"]
    assert match("b.zip", "--table1", "b").column("n_1") == ["b"]
    match("c.zip", content=Path("b.zip").read_bytes()[:-30]).fails(1, "c.zip", "zip file")


def test_a_zipped_folder_with_a_shapefile(match):
    os.mkdir("layers")
    geopandas.GeoDataFrame({"n": ["a"]}, geometry=[shapely.Point(150.125, -2.5)], crs=4326).to_file(
        "layers/zones.shp"
    )
    members = {str(path): path.read_bytes() for path in Path("layers").iterdir()}
    assert match(zipped("a.zip", members | {"__MACOSX/layers/._zones.shp": "\0"})).column("n_1") == ["a"]


def features(ids, position=(150.125, -2.5)):
    geometry = {"type": "Point", "coordinates": position}
    return [{"type": "Feature", "id": one, "properties": {"k": 1}, "geometry": geometry} for one in ids]


@pytest.mark.parametrize("ids", [[7, 7, 9], [0, 1], ["x", 1], [-3, 2**40]])
def test_geojson_ids_are_as_given(match, ids):
    text = json.dumps({"type": "FeatureCollection", "features": features(ids)})
    assert match("a.geojson", "--ordered", content=text).column("id_1") == list(map(str, ids))


def test_a_bare_list_of_features_with_altitudes_meets_flat_shapes(cli):
    cli.file("a.json", json.dumps(features([5], (1, 1, 300))))
    geopandas.GeoDataFrame(geometry=[shapely.box(0, 0, 2, 2)], crs=4326).to_file("b.gpkg")
    assert cli("join", "a.json", "b.gpkg").column("id_1") == ["5"]


def test_parts_may_spell_one_system_in_two_ways(cli):
    os.mkdir("parts")
    for name, system in {"a": "EPSG:4326", "b": "OGC:CRS84", "c": "EPSG:4269"}.items():
        geopandas.GeoDataFrame(geometry=[shapely.Point(1, 1)], crs=system).to_parquet(f"parts/{name}.parquet")
    assert len(cli("join", "parts/[ab].parquet").rows) == 2
    cli("join", "parts").fails(1, "another crs")


def test_no_column_is_made_up(match):
    pd.DataFrame({name: values * 4 for name, values in SOURCE.items()}).iloc[[0, 1, 3]].to_parquet(
        "a.parquet"
    )
    expected = list(match("a.csv", content=CSV).rows[0])
    assert list(match("a.parquet").rows[0]) == expected
    assert list(match("a.txt", content="| n | ra | dec |\n| a | 150.125 | -2.5 |\n").rows[0]) == expected


def test_folders_give_columns_to_text_too(match, cli):
    os.mkdir("t")
    for night in (1, 2):
        cli.file(f"t/_night={night}/part.csv", CSV)
    assert match("t", "--where1", "_night > 1", "--tile-rows", 1).column("_night_1") == ["2"]


@pytest.mark.parametrize("options", [["--no-header1"], []])
def test_a_first_row_with_no_position_is_no_title(match, options):
    done = match(
        "a.csv", *options, "--ra1", 2, "--dec1", 3, "--how", "left", "--ordered", content="x1,,\nx2,1,1\n"
    )
    assert done.column("col1_1") == ["x1", "x2"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_return_in_a_quoted_field_is_kept(match, line_end):
    text = line_end.join(["n,ra,dec", '"a\r\nb\nc",150.125,-2.5', ""])
    assert match("a.csv", "--columns", "n_1", "-o", "out.csv", content=text).code == 0
    assert Path("out.csv").read_bytes() == b'n_1\n"a\r\nb\nc"\n'


@pytest.mark.parametrize(
    "condition", [("--where1", "to_number(m) == 12.5"), ("--where", "to_number(m_1) == 12.5")]
)
def test_to_number_reads_the_decimal_commas_of_its_file(match, condition):
    text = "n;ra;dec;m\na;150,125;-2,5;12,5\nb;150,125;-2,5;faint\n"
    assert match("a.csv", *condition, content=text).column("n_1") == ["a"]


def test_a_match_from_inside_a_database(match, cli, monkeypatch):
    for name in ("skyjoin", "tiler", "numpy"):
        assert cli("import", name, cli.file("a.csv", CSV), "--db", "db").code == 0
    monkeypatch.chdir("db")
    assert len(match("a.csv", content=CSV).rows) == len(match("tiler").rows) == 1
    assert len(match("db:tiler", "--db", ".").rows) == 1


@pytest.mark.parametrize("rows_before", [1, 500])
@pytest.mark.slow
def test_a_line_of_millions_of_fields_is_malformed(match, rows_before):
    text = CSV + "b,1,1\n" * (rows_before - 1) + "," * 2_000_000 + "x\nc,150.125,-2.5\n"
    match("a.csv", content=text).fails(1, f"line {rows_before + 2}", "2,000,001 fields")
    assert match("a.csv", "--rejects", "bad.tsv", "--ordered").column("n_1") == ["a", "c"]
    assert Path("bad.tsv").read_text().endswith("," * 2_000_000 + "x\n")
    match("a.csv", content="," * 2_000_000 + "\n").fails(1, "limit of 100,000")


@pytest.mark.parametrize("name", ["a.arrow", "a.arrows", "a.feather"])
def test_an_arrow_stream_is_read_under_any_name_unless_it_is_damaged(match, name):
    table, sink = pa.table(SOURCE), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    content = sink.getvalue().to_pybytes()
    assert match(name, content=content).column("n_1") == ["a"]
    match(name, content=content[:-20]).fails(1, name)
    # The offsets of the one text, which now runs far beyond the file.
    start, _, end = content.rpartition(b"\0\0\0\0\1\0\0\0a")
    match(name, content=start + b"\0\0\0\0\1\0\0\x70a" + end).fails(1, name)


@pytest.mark.parametrize("options", ["", "--pmra1 PMRA --pmdec1 PMDEC --epoch1 REF_EPOCH --epoch2 2000"])
def test_a_row_that_does_not_move_needs_no_epoch(cli, options):
    """DESI gives such a row the epoch 0. The other row has gone 3.1 arcsec north since 2000."""
    rows = "n,ra,dec,PMRA,PMDEC,REF_EPOCH\nstill,150.125,-2.5,0,0,0\nfast,150.125,-2.499139,0,200,2015.5\n"
    plate = cli.file("plate.csv", "ra,dec,ref_epoch\n150.125,-2.5,2000\n")
    done = cli("xmatch", cli.file("desi.csv", rows), plate, "--radius", "1arcsec", *options.split())
    assert sorted(done.column("n_1")) == ["fast", "still"]
