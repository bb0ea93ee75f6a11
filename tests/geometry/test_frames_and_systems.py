"""Positions in different systems are never compared as if they were in one."""

import geopandas as gpd
import pytest
import shapely
from astropy.coordinates import SkyCoord, search_around_sky
from astropy.table import Table
from astropy.units import deg

import skyjoin

HERE = Table({"ra": [150.1], "dec": [2.2]})
LONDON = gpd.GeoDataFrame(geometry=[shapely.Point(-0.1, 51.5)], crs=4326)
VOTABLE = """<VOTABLE version="1.3"><RESOURCE><COOSYS ID="s" {}/><TABLE>
<FIELD name="ra" ref="s" datatype="double"/><FIELD name="dec" ref="s" datatype="double"/>
<DATA><TABLEDATA><TR><TD>150.1</TD><TD>2.2</TD></TR></TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"""


def test_a_declared_old_frame_is_refused(cli):
    Table(HERE, meta={"RADESYS": "FK4"}).write("old.fits")
    Table(HERE, meta={"RADESYS": "FK5", "EQUINOX": 2000.0}).write("new.fits")
    cli.file("old.vot", VOTABLE.format('system="eq_FK4" equinox="B1950"'))
    cli.file("new.vot", VOTABLE.format('system="eq_FK5" equinox="J2000"'))
    for ending in ("fits", "vot"):
        with pytest.raises(skyjoin.UsageError, match=r"B1950.*--frame1 icrs"):
            skyjoin.xmatch(f"old.{ending}", HERE, radius=1)
        assert len(skyjoin.xmatch(f"old.{ending}", HERE, radius=1, frame1="icrs")) == 1
        assert len(skyjoin.xmatch(f"new.{ending}", HERE, radius=1)) == 1


def test_a_sky_coord_is_an_input_in_any_frame():
    a, b = SkyCoord([10, 20, 30], [0, 5, 9], unit="deg"), SkyCoord([30.1, 10], [9, 0.2], unit="deg")
    pairs, (i, j, *_) = skyjoin.xmatch(a, b.fk4, radius=1 * deg), search_around_sky(a, b, 1 * deg)
    assert pairs["index_1"].to_pylist() == list(i) == [0, 2]
    assert pairs["index_2"].to_pylist() == list(j)


def test_points_on_the_earth_need_one_datum_in_degrees():
    with pytest.raises(skyjoin.InputError, match="EPSG:4277"):
        skyjoin.xmatch(LONDON, LONDON.to_crs(4277), radius="1km")
    with pytest.raises(skyjoin.UsageError, match="not in degrees"):
        skyjoin.xmatch(HERE, LONDON.to_crs(4807), radius="1km")


def test_longitudes_do_not_meet_a_projected_layer_by_default():
    points, layer = Table({"lon": [-0.1], "lat": [51.5]}), LONDON.to_crs(27700)
    with pytest.raises(skyjoin.InputError, match="has longitudes"):
        skyjoin.join(points, layer)
    assert len(skyjoin.join(points, layer, x1="lon", y1="lat", find="nearest")) == 1
    assert len(skyjoin.join(points, LONDON)) == 1
