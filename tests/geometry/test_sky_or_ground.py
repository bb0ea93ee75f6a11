"""Which units a size may have, which position is taken, and which frame `lon` and `lat` are in."""

import math

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import shapely
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table

import skyjoin

DEGREE_M = math.radians(6_371_008.8)
REFERENCE = pa.table({"ra": [150.125], "dec": [-2.5]})


def pair(lon="lon", lat="lat"):
    """Two places 445 m, or 14.4 arcsec, apart."""
    return pa.table({lon: [10.0, 10.0], lat: [50.0, 50.004]})


def points(crs):
    return geopandas.GeoDataFrame(geometry=shapely.points([10, 10], [50, 50.004]), crs=crs)


ON_EARTH = [
    (pair(), {}),
    (pair("stop_lon", "stop_lat"), {}),
    (pair(), {"ra": "lon", "dec": "lat"}),
    (pair("a", "b"), {"lon": "a", "lat": "b"}),
    (pair("ra", "dec"), {"lon": 1, "lat": 2}),
    (points(4326), {}),
]
ON_SKY = [(pair("ra", "dec"), {}), (pair("a", "b"), {"ra": "a", "dec": "b"}), (pair(), {"frame": "galactic"})]


@pytest.mark.parametrize(("table", "options"), ON_EARTH)
def test_a_size_on_the_earth_needs_a_unit(table, options):
    for call in (
        lambda: skyjoin.xmatch(table, table, radius=500, **options),
        lambda: skyjoin.xmatch(table, table, err=500, **options),
        lambda: skyjoin.xmatch(table, table, radius="1m", shift=500, **options),
        lambda: skyjoin.group(table, radius="500", **options),
        lambda: skyjoin.associate(table, table, radius=500, err="1m", **options),
    ):
        with pytest.raises(skyjoin.SkyjoinError, match=r"needs a unit.*'500m'"):
            call()
    found = skyjoin.xmatch(table, table, radius=0.5 * units.km, **options)
    assert sorted(np.array(found["sep_m"])) == pytest.approx([0, 0, 0.004 * DEGREE_M, 0.004 * DEGREE_M])
    assert len(skyjoin.xmatch(table, table, radius="14arcsec", **options)) == 2


@pytest.mark.parametrize(("table", "options"), ON_SKY)
def test_a_size_on_the_sky_is_no_length(table, options):
    table = table.append_column("e", [[1.0, 1.0]])
    for sizes in (
        {"radius": "2m"},
        {"radius": 2 * units.m},
        {"err": "2m"},
        {"err": "e:m"},
        {"semiaxes1": "2m"},
    ):
        with pytest.raises(skyjoin.SkyjoinError, match=r"is a length.*arcmin.*lon1="):
            skyjoin.xmatch(table, table, **sizes, **options)
    assert len(skyjoin.xmatch(table, table, radius=15, **options)) == 4


@pytest.mark.parametrize(("table", "options"), ON_EARTH)
@pytest.mark.many_cases
def test_a_stored_table_and_its_objects_stay_on_the_earth(tmp_path, table, options):
    db = skyjoin.DB(tmp_path)
    with pytest.raises(skyjoin.SkyjoinError, match="needs a unit"):
        db.import_table("a", table, margin=30, **options)
    db.import_table("a", table, margin="1km", **options)
    db.import_table("a", table, append=True)
    db.import_table("b", pair())
    for call in (
        lambda: db.link("a", "b", radius=500),
        lambda: db.objects("sites", "a", radius=500),
        lambda: skyjoin.xmatch("db:a", "db:a", radius=500, db=tmp_path),
    ):
        with pytest.raises(skyjoin.SkyjoinError, match="needs a unit"):
            call()
    db.objects("sites", "a", radius="400m")
    assert len(skyjoin.xmatch("db:sites", "db:a", radius="500m", db=tmp_path)) == 8
    assert len(skyjoin.xmatch("db:sites", "db:a", radius="400m", db=tmp_path)) == 4


def test_a_stored_table_stays_on_the_sky(tmp_path):
    db = skyjoin.DB(tmp_path)
    db.import_table("a", pair(), frame="icrs")
    db.import_table("b", pair("ra", "dec"))
    for call in (
        lambda: db.link("a", "b", radius="2m"),
        lambda: db.objects("stars", "a", radius="2m"),
        lambda: db.import_table("c", pair("ra", "dec"), margin="2m"),
    ):
        with pytest.raises(skyjoin.SkyjoinError, match="is a length"):
            call()


def test_metres_on_mars_are_of_its_own_radius(tmp_path):
    mars, apart_m = points("IAU_2015:49900"), math.radians(0.004) * 3_396_190
    skyjoin.DB(tmp_path).import_table("craters", mars)
    for side in (mars, "db:craters"):
        found = skyjoin.xmatch(side, side, radius="300m", db=tmp_path)
        assert np.array(found["sep_m"]).max() == pytest.approx(apart_m)
    with pytest.raises(skyjoin.SkyjoinError, match="not on the Earth"):
        skyjoin.xmatch(mars, mars, err="300m")


def test_a_file_with_both_shapes_and_columns_is_matched_by_its_shapes():
    line, near_the_end = shapely.LineString([(0, 0), (2, 0)]), pa.table({"lon": [2.0], "lat": [0.001]})
    columns = {"lon": [1.0], "lat": [0.0]}
    for both in (
        geopandas.GeoDataFrame(columns, geometry=[line], crs=4326),
        geopandas.GeoDataFrame(columns, geometry=[shapely.Point(2, 0)], crs=4326),
        geopandas.GeoDataFrame({"ra": [1.0], "dec": [0.0]}, geometry=[line], crs=4326),
        pa.table(columns | {"route": [line.wkt]}),
    ):
        found = skyjoin.xmatch(both, near_the_end, radius="1km")
        assert np.array(found["sep_m"]) == pytest.approx([0.001 * DEGREE_M])
        assert len(skyjoin.xmatch(both, near_the_end, radius="1km", lon1=1, lat1=2)) == 0


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (points(None), {"ra_unit": "rad"}, "take no ra_unit"),
        (pair(), {"edges": "planar"}, "needs a column of shapes"),
        (pair(), {"lon": "lon", "lat": "lat", "frame": "galactic"}, "go with no frame"),
        (pair("a", "b"), {"lon": "a"}, "give both"),
        (pair("lon (m)", "lat (m)"), {}, "no angle"),
    ],
)
def test_options_and_units_that_do_not_fit_are_refused(table, options, message):
    with pytest.raises(skyjoin.SkyjoinError, match=message):
        skyjoin.xmatch(table, table, radius="1arcsec", **options)


@pytest.mark.parametrize("names", [("lon", "lat"), ("first", "second")])
@pytest.mark.parametrize(
    ("word", "letter", "frame"),
    [
        ("galactic", "G", "galactic"),
        ("supergalactic", "S", "supergalactic"),
        ("ecliptic", "E", "barycentricmeanecliptic"),
    ],
)
@pytest.mark.many_cases
def test_a_ucd_or_an_axis_type_gives_the_frame(tmp_path, names, word, letter, frame):
    turned = SkyCoord(150.125, -2.5, unit="deg").transform_to(frame).spherical
    table = Table([[turned.lon.deg], [turned.lat.deg]], names=names)
    typed = fits.table_to_hdu(table)
    typed.header.update(TCTYP1=f"{letter}LON-CAR", TCTYP2=f"{letter}LAT-CAR")
    typed.writeto(tmp_path / "a.fits")
    for name, angle in zip(names, ("lon", "lat"), strict=True):
        table[name].meta["ucd"] = f"pos.{word}.{angle};meta.main"
    table.write(tmp_path / "a.vot", format="votable")
    for ending in ("fits", "vot", "parquet"):
        skyjoin.select(tmp_path / "a.vot", output=tmp_path / f"copy.{ending}")
    for source in (table, *sorted(tmp_path.iterdir())):
        assert len(skyjoin.xmatch(source, REFERENCE, radius=0.01)) == 1, source


@pytest.mark.parametrize(
    ("ra", "dec"),
    [
        ({"RAm": 0, "RAds": 300}, {"DEm": 30, "DEs": 0}),
        ({"RAm": 0, "RAcs": 3000}, {"DEm": 29, "DEds": 600}),
        ({"RAdm": 5}, {"DEdm": 300}),
        (
            {"RAm": 0 * units.min, "RAs": 300 * units.ds},
            {"DEm": 29 * units.arcmin, "DEs": 60_000 * units.mas},
        ),
        ({"RAm": 0, "RAds": units.Quantity(300, "0.1 s")}, {"DEm": units.Quantity(300, "0.1 arcmin")}),
        ({"RAm": 0, "RAs": 30 * units.s}, {"DEm": 30 * units.min, "DEs": 0 * units.s}),
    ],
)
def test_the_name_and_unit_of_a_sexagesimal_part_count(ra, dec):
    table = Table([{"RAh": 10, **ra, "DE-": "-", "DEd": 2, **dec}])
    assert len(skyjoin.xmatch(table, REFERENCE, radius=0.001)) == 1


def test_parts_with_two_readings_are_refused_with_a_remedy_that_works():
    dec = {"DE-": "-", "DEd": 2, "DEm": 30}
    for ra, remedy in (
        ({"RAs": 30, "RAds": 0}, {"ra1": "RAh,RAm,RAs"}),
        ({"RAs": 30 * units.arcsec}, {"ra_unit1": "hour"}),
    ):
        table = Table([{"RAh": 10, "RAm": 0, **ra, **dec}])
        with pytest.raises(skyjoin.SkyjoinError, match="RAs"):
            skyjoin.xmatch(table, REFERENCE, radius=1)
        assert len(skyjoin.xmatch(table, REFERENCE, radius=0.001, **remedy)) == 1


def test_a_cone_takes_no_radius_that_may_be_minutes_or_metres():
    with pytest.raises(skyjoin.SkyjoinError, match=r"500arcmin.*0\.5km"):
        skyjoin.select(pair(), in_="cone(10, 50, '500m')")
    assert [len(skyjoin.select(pair(), in_=f"cone(10, 50, '{km}km')")) for km in (0.4, 0.5)] == [1, 2]


def test_stored_longitudes_are_still_on_the_earth_in_a_votable(cli):
    skyjoin.DB("db").import_table("places", pair("a", "b"), lon="a", lat="b")
    assert cli("query", "a, b FROM places", "--db", "db", "-o", "places.vot").code == 0
    assert len(skyjoin.xmatch("places.vot", radius="500m")) == 2
