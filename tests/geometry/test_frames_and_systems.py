"""Positions in different systems are never compared as if they were in one."""

import re

import geopandas as gpd
import pytest
import shapely
from astropy.coordinates import SkyCoord, search_around_sky
from astropy.io import fits
from astropy.table import Table
from astropy.units import deg

import skyjoin

HERE = Table({"ra": [150.1], "dec": [2.2]})
LONDON = gpd.GeoDataFrame(geometry=[shapely.Point(-0.1, 51.5)], crs=4326)
VOTABLE = """<VOTABLE version="1.3"><RESOURCE><COOSYS ID="s" {}/><TABLE>
<FIELD name="ra" ref="s" datatype="double"/><FIELD name="dec" ref="s" datatype="double"/>
<DATA><TABLEDATA><TR><TD>150.1</TD><TD>2.2</TD></TR></TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"""


def saved_fits(path, primary=None, names=("ra", "dec"), **cards):
    table = fits.BinTableHDU(Table(HERE, names=names))
    table.header.update(cards)
    fits.HDUList([fits.PrimaryHDU(header=fits.Header(primary or {})), table]).writeto(path, overwrite=True)
    return path


def assert_is_in(path, frame, equinox=None, **options):
    """Its one row is where astropy puts those angles of that frame."""
    true = SkyCoord(150.1, 2.2, unit="deg", frame=frame, **({"equinox": equinox} if equinox else {})).icrs
    assert len(skyjoin.xmatch(path, true, radius="1mas", **options)) == 1


@pytest.mark.parametrize(
    ("cards", "frame", "equinox"),
    [
        ({"RADESYS": "FK4"}, "fk4", None),
        ({"EPOCH": 1950}, "fk4", None),
        ({"EPOCH": 2015.5}, "icrs", None),
        ({"EQUINOX": 1900.0}, "fk4", "B1900"),
        ({"RADESYS": "FK5", "EQUINOX": 1975.0}, "fk5", "J1975"),
        ({"RADESYS": "FK5", "EQUINOX": 2000.0}, "icrs", None),
        ({"RADESYS": "FK4-NO-E"}, "fk4noeterms", None),
        ({"RADESYS": "ICRS", "RADE1": "FK4", "EQUI1": 1950.0}, "fk4", None),
        ({"primary": {"RADESYS": "FK4"}, "INHERIT": True}, "fk4", None),
        ({"primary": {"RADESYS": "FK4"}}, "icrs", None),
        ({"names": ("SRC_RA", "SRC_DEC"), "RADESYS": "FK4"}, "fk4", None),
        ({"names": ("RAJ2000", "DEJ2000"), "RADESYS": "FK4"}, "icrs", None),
        ({"names": ("RAJ2016", "DEJ2016")}, "icrs", None),
        ({"names": ("RA1950", "DE1950")}, "fk4", None),
        ({"names": ("RAB1900", "DEB1900")}, "fk4", "B1900"),
    ],
)
@pytest.mark.many_cases
def test_what_fits_declares_is_converted(tmp_path, cards, frame, equinox):
    assert_is_in(saved_fits(tmp_path / "a.fits", **cards), frame, equinox, ra1=1, dec1=2)


@pytest.mark.parametrize("how", ["ref", "alone", "group"])
@pytest.mark.parametrize(
    ("system", "frame"),
    [("eq_FK4", "fk4"), ("eq_FK5", "icrs"), ("galactic", "galactic"), ("ecl_FK5", "barycentricmeanecliptic")],
)
@pytest.mark.many_cases
def test_what_a_votable_declares_is_converted(cli, system, frame, how):
    text = VOTABLE.format(f'system="{system}"')
    text = text if how == "ref" else re.sub(r'name="(\w+)" ref="s"', r'name="\1" ID="\1"', text)
    if how == "group":
        text = text.replace("<TABLE>", '<COOSYS ID="t" system="ICRS"/><TABLE>')
        text = text.replace(
            "<DATA>", '<GROUP ref="s"><FIELDref ref="ra"/><FIELDref ref="dec"/></GROUP><DATA>'
        )
    assert_is_in(cli.file("a.vot", text), frame)


def test_what_ipac_and_vizier_declare_is_converted_and_named(cli):
    assert_is_in(
        cli.file("a.ipac", "\\EQUINOX = 'B1950'\n|ra    |dec   |\n|double|double|\n 150.1  2.2    \n"), "fk4"
    )
    assert_is_in(cli.file("a.tsv", "#Coosys\tB1950:\teq_FK4 B1950\nra\tdec\n150.1\t2.2\n"), "fk4")
    assert "converted from fk4 B1950" in cli("xmatch", "a.tsv", "--radius", 1).err


@pytest.mark.parametrize("ending", ["fits", "parquet"])
@pytest.mark.parametrize(("frame", "equinox"), [("icrs", None), ("fk4", "B1900"), ("galactic", None)])
def test_a_saved_sky_coord_is_found_and_converted(tmp_path, ending, frame, equinox):
    place = SkyCoord([150.1], [2.2], unit="deg", frame=frame, **({"equinox": equinox} if equinox else {}))
    Table({"c": place}).write(path := tmp_path / f"a.{ending}")
    assert_is_in(path, frame, equinox)


@pytest.mark.parametrize("ending", ["fits", "parquet", "vot", "ecsv"])
def test_a_frame_goes_with_its_columns_into_a_result_and_a_stored_table(cli, ending):
    assert cli("group", saved_fits("a.fits", RADESYS="FK4"), "--radius", 1, "-o", f"out.{ending}").code == 0
    assert cli("import", "old", f"out.{ending}", "--db", "db").code == 0
    assert_is_in("db:old", "fk4", db="db")


def test_the_option_names_a_frame_and_ends_any_doubt(cli):
    assert_is_in(HERE, "fk4", frame1="fk4")
    assert_is_in(HERE, "barycentricmeanecliptic", frame1="ecliptic", ra1=1, dec1=2)
    apparent, each = (
        saved_fits("a.fits", RADESYS="GAPPT"),
        cli.file("a.csv", "ra,dec,equinox\n150.1,2.2,1950\n"),
    )
    cli("xmatch", apparent, "--radius", 1).fails(2, "GAPPT", "--frame1")
    cli("xmatch", each, "--radius", 1).fails(1, "equinox '1950'", "--frame")
    cli("xmatch", saved_fits("b.fits", names=("ra_ep1950", "de")), "--radius", 1, "--ra", 1).fails(
        2, "--frame1"
    )
    assert_is_in(apparent, "icrs", frame1="icrs")
    assert_is_in(each, "fk4", frame1="fk4")
    assert_is_in(cli.file("b.csv", "ra,dec,equinox\n150.1,2.2,J2000.0\n"), "icrs")


@pytest.mark.parametrize("as_hex", [False, True])
def test_every_row_s_srid_counts(cli, as_hex):
    def table(*srids):
        points = [shapely.set_srid(shapely.Point(10, 20), srid or 0) for srid in srids]
        texts = [shapely.to_wkb(one, hex=True, include_srid=True) for one in points]
        texts = texts if as_hex else [f"SRID={srid};POINT(10 20)" for srid in srids]
        rows = (
            f"{n},{text if srid else ''}\n" for n, (srid, text) in enumerate(zip(srids, texts, strict=True))
        )
        return cli.file(f"{'-'.join(map(str, srids))}.csv", "n,geometry\n" + "".join(rows))

    assert "reprojected from EPSG:3857" in cli("xmatch", table(3857), "--radius", "1m").err
    assert "from EPSG:4326 to EPSG:3857" in cli("join", table(None, 3857), table(4326)).err
    for command in (("join",), ("xmatch", "--radius", "1m")):
        cli(*command, table(4326, 3857)).fails(1, "line 3", "SRID 3857")
        assert len(cli(*command, table(None, 4326, 4326)).rows) == 2


def test_a_sky_coord_is_an_input_in_any_frame():
    a, b = SkyCoord([10, 20, 30], [0, 5, 9], unit="deg"), SkyCoord([30.1, 10], [9, 0.2], unit="deg")
    pairs, (i, j, *_) = skyjoin.xmatch(a, b.fk4, radius=1 * deg), search_around_sky(a, b, 1 * deg)
    assert pairs["index_1"].to_pylist() == list(i) == [0, 2]
    assert pairs["index_2"].to_pylist() == list(j)


def test_points_on_the_earth_are_compared_in_one_datum_and_in_degrees():
    assert skyjoin.xmatch(LONDON, LONDON.to_crs(4277), radius="1km")["sep_m"][0].as_py() < 0.1
    for system in (4807, 27700):
        assert skyjoin.xmatch(LONDON, LONDON.to_crs(system), radius="1km")["sep_m"][0].as_py() < 0.1


def test_longitudes_meet_a_projected_layer_once_their_system_is_named():
    points, layer = Table({"lon": [-0.1], "lat": [51.5]}), LONDON.to_crs(27700)
    with pytest.raises(skyjoin.UsageError, match="crs1="):
        skyjoin.join(points, layer)
    assert len(skyjoin.join(points, layer, crs1=4326, distance=1e-5)) == 1
    assert len(skyjoin.join(points, LONDON)) == 1
