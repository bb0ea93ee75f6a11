"""Footprints in STC-S, as archives give them in `s_region`."""

import astropy.units as u
import numpy as np
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord

import skyjoin
from skyjoin.io.columns import stcs

BOX = "150.0 -2.6 150.2 -2.6 150.2 -2.4 150.0 -2.4"
STARS = "id,ra,dec\nA,150.125,-2.5\nB,150.3,-2.5\nC,0.05,0\n"


@pytest.fixture
def match(cli):
    def run(region, *options, command="xmatch"):
        observations = cli.file("obs.csv", f"obs,s_ra,s_dec,s_region\nx,150.3,-2.5,{region}\n")
        return cli(command, observations, cli.file("stars.csv", STARS), *options)

    return run


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        (f"POLYGON {BOX}", "A"),
        (f"Polygon ICRS  {BOX} 150.0 -2.6", "A"),
        ("polygon FK5 TOPOCENTER 150 -2.4 1.502e2 -2.4 +150.2 -2.6 150 -2.6", "A"),
        ("POLYGON J2000 359.9 -0.1 0.1 -0.1 0.1 0.1 359.9 0.1", "C"),
        ("CIRCLE ICRS 150.1 -2.5 0.03", "A"),
        ("BOX ICRS 150.1 -2.5 0.2 0.1", "A"),
        ("CIRCLE 359.99 0 .1", "C"),
        (f"POLYGON {BOX} POLYGON 150.1 -2.7 150.4 -2.7 150.4 -2.3 150.1 -2.3", "AB"),
        (f"Union ICRS ( Polygon {BOX} Circle 0 0 0.1 )", "AC"),
    ],
)
def test_a_predicate_takes_the_footprints(match, region, expected):
    done = match(region, "--predicate", "contains")
    assert "".join(sorted(done.column("id_2"))) == expected and set(done.column("s_region_1")) == {region}


def test_a_radius_takes_the_centres_unless_the_footprints_are_named(match):
    assert match(f"POLYGON {BOX}", "--radius", "1arcsec").column("id_2") == ["B"]
    assert match(f"POLYGON {BOX}", "--radius", "1arcsec", "--geom1", "s_region").column("id_2") == ["A"]


@pytest.mark.parametrize(
    "region",
    ["POLYGON 1 2 3 4", f"POLYGON {BOX} 5", f"POLYGON GALACTIC {BOX}", "CIRCLE 1 2 -3", "CIRCLE 1 99 1"],
)
def test_what_cannot_be_read_is_a_malformed_row(match, region):
    match(region, "--predicate", "contains").fails(1, "obs.csv, line 2", "STC-S")


def test_the_plane_refuses_regions_of_the_sky(match):
    options = "--geom1", "s_region", "--x2", "ra", "--y2", "dec"
    match(f"POLYGON {BOX}", *options, command="join").fails(1, "obs.csv, line 2", "xmatch")


@pytest.mark.parametrize(("dec", "radius_deg"), [(10, 0.001), (89.9, 0.5), (-90, 3), (-40, 60)])
def test_a_circle_holds_what_astropy_puts_within_its_radius(dec, radius_deg):
    bearings = np.random.default_rng(1).uniform(0, 360, 400) * u.deg
    is_inside = np.arange(400) % 2 == 0
    margin_deg = max(4e-5 * radius_deg, 1.1e-3 / 3600)
    offsets = (radius_deg + np.where(is_inside, -margin_deg, margin_deg)) * u.deg
    stars = SkyCoord(0, dec, unit="deg").directional_offset_by(bearings, offsets)
    found = skyjoin.xmatch(
        pa.table({"s_region": [f"CIRCLE ICRS 0 {dec} {radius_deg}"]}),
        pa.table({"n": np.arange(400), "ra": stars.ra.deg, "dec": stars.dec.deg}),
        predicate="contains",
    )
    assert sorted(found["n_2"].to_pylist()) == np.flatnonzero(is_inside).tolist()


@pytest.mark.parametrize(("dec", "width_deg", "height_deg"), [(10, 0.02, 0.01), (88, 3, 9), (-50, 80, 40)])
def test_a_box_is_bounded_by_great_circles_across_its_arms(dec, width_deg, height_deg):
    rng, centre = np.random.default_rng(2), SkyCoord(0, dec, unit="deg")
    offsets = rng.uniform(0, max(width_deg, height_deg), 600) * u.deg
    stars = centre.directional_offset_by(rng.uniform(0, 360, 600) * u.deg, offsets)
    ahead, east, north = stars.transform_to(centre.skyoffset_frame()).cartesian.xyz.value
    is_inside = (np.degrees(np.arctan2(abs(east), ahead)) < width_deg / 2) & (
        np.degrees(np.arctan2(abs(north), ahead)) < height_deg / 2
    )
    found = skyjoin.xmatch(
        pa.table({"s_region": [f"BOX ICRS 0 {dec} {width_deg} {height_deg}"]}),
        pa.table({"n": np.arange(600), "ra": stars.ra.deg, "dec": stars.dec.deg}),
        predicate="contains",
    )
    assert sorted(found["n_2"].to_pylist()) == np.flatnonzero(is_inside).tolist()


def test_a_stored_table_has_its_footprints_too(cli):
    observations = cli.file("obs.csv", f"s_ra,s_dec,s_region\n150.3,-2.5,POLYGON {BOX}\n")
    assert cli("import", "obs", observations, "--db", "db").code == 0
    done = cli("xmatch", cli.file("stars.csv", STARS), "db:obs", "--db", "db", "--predicate", "within")
    assert done.column("id_1") == ["A"]


def test_circles_are_parsed_a_few_at_a_time_whatever_their_column_is_called(monkeypatch):
    counts, to_geometries = [], stcs.to_geometries
    monkeypatch.setattr(stcs, "to_geometries", lambda text: counts.append(len(text)) or to_geometries(text))
    circles = pa.table({"field": [f"CIRCLE ICRS {n / 10} 0 0.00001".ljust(400) for n in range(2000)]})
    stars = pa.table({"ra": [150.0], "dec": [0.0]})
    assert len(skyjoin.xmatch(circles, stars, predicate="contains", workers=1)) == 1
    assert sum(counts) >= 2000 and max(counts) <= 1000
