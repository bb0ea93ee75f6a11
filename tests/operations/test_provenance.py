"""What a result says of itself: its command, and the UCDs, frames and keywords that still hold."""

import shlex
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.table import Column, Table

import skyjoin
from skyjoin.operations.provenance import command_of
from skyjoin.settings import Settings

CREATOR = f"skyjoin {skyjoin.__version__}"
SUFFIXES = ["fits", "vot", "ecsv", "parquet", "geoparquet"]


def record_of(path):
    """The version and the command, as other programs read them."""
    if path.endswith(".fits"):
        header = fits.getheader(path, 1)
        return header["CREATOR"], "".join(header["HISTORY"])
    if path.endswith(".vot"):
        found = {info.name: info.value for info in votable.parse(path).iter_info()}
    elif path.endswith(".ecsv"):
        found = Table.read(path).meta
    else:
        found = {key.decode(): text.decode() for key, text in pq.read_metadata(path).metadata.items()}
    return found["creator"], found["command"]


def catalog(name, **meta):
    table = Table(meta=meta)
    table["ra"] = Column([10.0, 20.0], unit="deg", meta={"ucd": "pos.eq.ra;meta.main"})
    table["dec"] = Column([1.0, 2.0], unit="deg", meta={"ucd": "pos.eq.dec;meta.main"})
    table["mag"] = Column([15.0, 21.0], unit="mag", meta={"ucd": "phot.mag;em.opt.V"})
    table["seen"] = Column(["2020-01-02", "2021-03-04"], meta={"ucd": "time.start", "xtype": "timestamp"})
    table.write(name, format="votable" if name.endswith(".vot") else None)
    return name


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_command_line_and_python_record_the_same_command(cli, suffix):
    cli.file("my stars.csv", "ra,dec,name\n1,2,a\n")
    where = "name_1 != '<&> \"END\" # ]]>: {x}'" + " and  ra_1 < 5" * 9
    cli(
        "xmatch", "my stars.csv", "--radius", "1arcsec", "--where", where, "-o", f"a.{suffix}", "--workers", 1
    )
    skyjoin.xmatch(Path("my stars.csv"), radius="1arcsec", where=where, output=f"b.{suffix}")
    creator, command = record_of(f"a.{suffix}")
    assert creator == CREATOR
    assert shlex.split(command) == [
        "skyjoin",
        "xmatch",
        "my stars.csv",
        "--radius",
        "1arcsec",
        "--where",
        where,
    ]
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()


def test_a_query_in_parts_and_a_footprint_are_recorded(cli):
    cli("import", "stars", cli.file("stars.csv", "ra,dec\n1,2\n"), "--db", "db")
    cli("query", "ra from stars", "--db", "db", "--format", "parquet", "-o", "out/")
    [part] = Path("out").glob("*.parquet")
    assert record_of(str(part)) == (CREATOR, "skyjoin query 'ra from stars' --db db")
    for name in ("map.fits", "map.moc.fits"):
        cli("footprint", "stars", "--db", "db", "-o", name)
        assert record_of(name) == (CREATOR, "skyjoin footprint stars --db db")


def test_the_record_holds_no_credential():
    url = "https://user:SECRET@example.org/a.parquet?X-Amz-Signature=SECRET#SECRET"
    options = {
        "in1": url,
        "where": f"link == '{url}'",
        "rejects": "s3://KEY:SECRET@bucket/bad.tsv",
        "output": "s3://KEY:SECRET@bucket/out/",
        "master": "spark://SECRET@host",
        "mrjob_args": ["--cmdenv", "AWS_SECRET_ACCESS_KEY=SECRET", "-D", "fs.s3a.secret.key=SECRET"],
    }
    command = command_of(Settings.of("xmatch", options), [url, {"password": ["SECRET"]}])
    assert "SECRET" not in command and "user" not in command
    assert command.count("https://example.org/a.parquet") == 3


def test_a_shell_reads_control_characters_back():
    text = "a\n'b' \\ \x01 é $(false)"
    command = command_of(Settings.of("select", {}), [text])
    assert command.isprintable()
    shown = subprocess.check_output(["bash", "-c", command.replace("skyjoin select", "printf %s")])
    assert shown.decode() == text


@pytest.mark.parametrize("between", ["fits", "vot", "ecsv", "parquet"])
def test_ucds_and_extended_types_stay_with_unchanged_columns(cli, between):
    cli("select", catalog("in.vot"), "-o", f"middle.{between}")
    columns = "ra_1,ra_2,mag_2,seen_1 as t,mag_1 * 2 as twice"
    cli("xmatch", f"middle.{between}", "in.vot", "--radius", 1, "--columns", columns, "-o", "out.vot")
    fields = votable.parse_single_table("out.vot").fields
    assert [(field.ucd, field.xtype) for field in fields] == [
        ("pos.eq.ra;meta.main", None),
        ("pos.eq.ra", None),
        ("phot.mag;em.opt.V", None),
        ("time.start", "timestamp"),
        (None, None),
    ]


def test_a_sum_has_no_ucd(cli):
    cli("select", catalog("in.vot"), "--group-by", "seen", "--aggregate", "sum(mag) as s", "-o", "out.fits")
    header = fits.getheader("out.fits", 1)
    assert (header["TUCD1"], header.get("TUCD2")) == ("time.start", None)


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("select a.fits --columns ra,dec", {"SKYAREA", "TELESCOP", "SURVEY"}),
        ("xmatch a.fits b.fits --radius 1 --how left --find nearest", {"SKYAREA", "TELESCOP"}),
        ("xmatch a.fits b.fits --radius 1", {"TELESCOP"}),
        ("select a.fits --where dec>1", {"TELESCOP", "SURVEY"}),
        ("select a.fits --in cone(10,1,1)", {"TELESCOP", "SURVEY"}),
        ("select a.fits --limit 1", {"TELESCOP", "SURVEY"}),
        ("select ?.fits", {"TELESCOP"}),
        ("select a.fits --aggregate count()", set()),
    ],
)
def test_keywords_are_kept_where_they_still_hold(cli, command, kept):
    meta = {"SKYAREA": 2.5, "TELESCOP": "XMM", "SURVEY": "deep"}
    catalog("a.fits", **meta)
    catalog("b.fits", **meta | {"SURVEY": "wide"})
    assert cli(*command.split(), "-o", "out.fits").code == 0
    header = fits.getheader("out.fits", 1)
    assert {name: header[name] for name in meta if name in header} == {name: meta[name] for name in kept}


@pytest.mark.parametrize("between", ["ecsv", "parquet"])
def test_keywords_pass_through_other_formats(cli, between):
    cli("select", catalog("in.fits", SKYAREA=2.5, EXTNAME="XMM"), "-o", f"middle.{between}")
    cli("select", f"middle.{between}", "-o", "out.fits")
    assert fits.getheader("out.fits", "XMM")["SKYAREA"] == 2.5


def test_an_fk4_table_declares_its_frame(cli):
    catalog("old.fits", RADESYS="FK4", EQUINOX=1900.0)
    cli("select", "old.fits", "-o", "out.fits")
    cli("select", "old.fits", "-o", "out.vot")
    header, document = fits.getheader("out.fits", 1), votable.parse("out.vot")
    assert (header["RADESYS"], header["EQUINOX"]) == ("FK4", 1900)
    [system] = document.iter_coosys()
    assert (system.system, system.equinox) == ("eq_FK4", "B1900")
    assert [field.ref for field in document.get_first_table().fields] == [system.ID, system.ID, None, None]


def test_each_side_of_a_match_declares_the_frame_that_it_was_matched_in(cli):
    now = SkyCoord(10, 1, unit="deg", frame="fk4").icrs
    cli.file("old.csv", "ra,dec\n10,1\n")
    cli.file("new.csv", f"ra,dec\n{now.ra.deg},{now.dec.deg}\n")
    for output in ("out.fits", "out.vot"):
        cli("xmatch", "old.csv", "new.csv", "--frame1", "fk4", "--radius", 1, "-o", output)
        for side in "12":
            position = ["--ra1", f"ra_{side}", "--dec1", f"dec_{side}"]
            assert len(cli("xmatch", output, "new.csv", "--radius", 1, *position).rows) == 1
    header, document = fits.getheader("out.fits", 1), votable.parse("out.vot")
    assert [header[f"RADE{number}"] for number in range(1, 5)] == ["FK4", "FK4", "ICRS", "ICRS"]
    systems = [document.get_coosys_by_id(field.ref).system for field in document.get_first_table().fields[:4]]
    assert systems == ["eq_FK4", "eq_FK4", "ICRS", "ICRS"]


def test_a_frame_that_the_user_corrects_is_not_declared_again(cli):
    cli("select", catalog("in.fits", RADESYS="FK4"), "--frame", "icrs", "-o", "out.fits")
    assert fits.getheader("out.fits", 1).get("RADESYS", "ICRS") == "ICRS"
