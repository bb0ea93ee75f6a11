"""The frames of VOTable 1.5, and what a VOTable may not bring in from elsewhere."""

import pytest
from astropy.coordinates import SkyCoord

DOCUMENT = """<?xml version="1.0"?>{doctype}
<VOTABLE version="1.5" xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE>
<COOSYS ID="c" system="{system}"/><TABLE>
<FIELD name="n" datatype="char" arraysize="*"/>
<FIELD name="lon" datatype="double" unit="deg" ref="c"/>
<FIELD name="lat" datatype="double" unit="deg" ref="c"/>
<DATA>{data}</DATA></TABLE></RESOURCE></VOTABLE>
"""
ROW = "<TABLEDATA><TR><TD>{}</TD><TD>{}</TD><TD>{}</TD></TR></TABLEDATA>"


@pytest.mark.parametrize(
    ("system", "frame"),
    [
        ("SUPER_GALACTIC", "supergalactic"),
        ("GALACTIC", "galactic"),
        ("ECLIPTIC", "barycentricmeanecliptic"),
        ("FK4", "fk4"),
    ],
)
def test_each_frame_is_converted(cli, system, frame):
    angles = SkyCoord(150.125, -2.5, unit="deg").transform_to(frame).spherical
    data = ROW.format("a", angles.lon.deg, angles.lat.deg)
    table = cli.file("a.vot", DOCUMENT.format(doctype="", system=system, data=data))
    reference = cli.file("ref.csv", "id,ra,dec\nA,150.125,-2.5\n")
    assert cli("xmatch", table, reference, "--radius", "1arcsec").column("id_2") == ["A"]


def test_an_outside_entity_is_not_expanded(cli, tmp_path):
    doctype = (
        f'<!DOCTYPE VOTABLE [<!ENTITY other SYSTEM "{(tmp_path / cli.file("other", "secret")).as_uri()}">]>'
    )
    done = cli(
        "select",
        cli.file("a.vot", DOCUMENT.format(doctype=doctype, system="ICRS", data=ROW.format("&other;", 1, 2))),
    )
    done.fails(1, "a.vot", "entity")


def test_rows_that_are_elsewhere_are_not_fetched(cli, tmp_path):
    address = (tmp_path / cli.file("other", b"\0\0\0\6secret" + bytes(16))).as_uri()
    data = f'<BINARY><STREAM href="{address}"/></BINARY>'
    cli("select", cli.file("a.vot", DOCUMENT.format(doctype="", system="ICRS", data=data))).fails(
        1, "a.vot", "elsewhere"
    )
