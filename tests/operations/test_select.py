"""`select` and `--in`, beside mocpy and `regions`, and layers as GeoPandas opens them."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.wcs import WCS
from mocpy import MOC
from regions import Regions

import skyjoin
from skyjoin import bounds
from tests.support.runs import INFRARED, OPTICAL


@pytest.fixture
def stars(rng):
    ra, dec = rng.uniform(-0.3, 0.3, 3000) % 360, rng.uniform(59.85, 60.15, 3000)
    return pa.table({"n": np.arange(3000), "ra": ra, "dec": dec})


def coordinates(table):
    return SkyCoord(np.array(table["ra"]), np.array(table["dec"]), unit="deg")


def kept(table, region, **options):
    return skyjoin.select(table, in_=region, **options)["n"].to_pylist()


def test_rows_in_a_moc_are_those_of_mocpy(stars, tmp_path):
    moc = MOC.from_cone(0 * units.deg, 60 * units.deg, radius=0.1 * units.deg, max_depth=12)
    moc.save(tmp_path / "cone.fits")
    sky = coordinates(stars)
    inside = np.flatnonzero(moc.contains_skycoords(sky)).tolist()
    assert kept(stars, moc) == kept(stars, tmp_path / "cone.fits") == inside != []
    galactic = pa.table({"n": stars["n"], "l": sky.galactic.l.deg, "b": sky.galactic.b.deg})
    assert (
        skyjoin.xmatch(galactic, galactic[:], radius=0, frame="galactic", in2=moc)["n_1"].to_pylist()
        == inside
    )


@pytest.mark.parametrize(
    "text",
    [
        'icrs; circle(0, 60, 300")',
        'icrs; ellipse(0, 60, 400", 150", 30)',
        'icrs; box(0, 60, 700", 200", 110)',
        'icrs; annulus(0, 60, 200", 400")',
        'icrs; ellipse(0, 60, 200", 100", 400", 200", 70)',
        'galactic; box(116.538, -2.232, 700", 200", 25)',
        "icrs; polygon(359.8, 59.9, 0.2, 59.95, 0, 60.1)",
        'icrs; circle(0, 60, 400"); circle(0.2, 60.1, 99"); -box(0, 60, 200", 900", 45)',
    ],
)
@pytest.mark.many_cases
def test_rows_in_ds9_regions_are_those_of_an_image(stars, tmp_path, text):
    (path := tmp_path / "field.reg").write_text(text.replace("; ", "\n"))
    axes = ("GLON", "GLAT", 116.538, -2.232) if text.startswith("galactic") else ("RA--", "DEC-", 0, 60)
    cards = {"CTYPE1": f"{axes[0]}-TAN", "CTYPE2": f"{axes[1]}-TAN", "CRVAL1": axes[2], "CRVAL2": axes[3]}
    image, inside = WCS(cards | {"CDELT1": -1e-4, "CDELT2": 1e-4}), np.zeros(len(stars), bool)
    for region in (regions := Regions.read(path, format="ds9")):
        found = region.copy(meta={}).contains(coordinates(stars), image)
        inside[found] = region.meta.get("include", True)
    assert kept(stars, path) == kept(stars, regions) == np.flatnonzero(inside).tolist() and inside.sum() > 100


@pytest.mark.slow
def test_cells_outside_the_region_are_not_read(stars, tmp_path):
    db, cone = skyjoin.DB(tmp_path), "cone(0.15, 60.08, 0.02)"
    db.import_table("stars", stars, tile_rows=100)
    expected, sky = kept(stars, cone), coordinates(stars)
    assert (
        expected
        == np.flatnonzero(sky.separation(SkyCoord(0.15, 60.08, unit="deg")).deg < 0.02).tolist()
        != []
    )
    leaves = (tmp_path / "stars/catalog/dataset").glob("*/*/*.parquet")
    far = [leaf for leaf in leaves if max(pq.read_table(leaf, partitioning=None)["dec"].to_pylist()) < 60]
    assert len(far) > 5
    for leaf in far:
        leaf.write_bytes(b"damaged")
    assert kept("db:stars", cone, db=tmp_path) == expected == sorted(kept(tmp_path / "stars", cone))
    assert skyjoin.xmatch(stars, "db:stars", radius=0, in2=cone, db=tmp_path)["n_1"].to_pylist() == expected


def test_a_footprint_is_a_moc_that_holds_the_rows(stars, tmp_path):
    db = skyjoin.DB(tmp_path / "db")
    db.import_table("some", stars[:50])
    area = db.footprint("some", resolution=0.5, output=tmp_path / "some.moc.fits")
    moc = MOC.from_fits(tmp_path / "some.moc.fits")
    assert (
        moc.sky_fraction * 41252.96 == pytest.approx(area)
        and moc.contains_skycoords(coordinates(stars[:50])).all()
    )
    assert kept(stars, tmp_path / "some.moc.fits")[:50] == list(range(50))


def test_bounds_take_quantities_coordinates_and_shapes(stars):
    centre, corners = SkyCoord(0, 60, unit="deg"), [(-0.2, 59.9), (0.2, 59.9), (0, 60.1)]
    cone, triangle = kept(stars, bounds.cone(0, 60, 0.1)), kept(stars, bounds.polygon(corners))
    assert kept(stars, bounds.cone(centre.galactic, 6 * units.arcmin)) == cone != []
    assert kept(stars, bounds.cone(0 * units.hourangle, 60 * units.deg, radius="6arcmin")) == cone
    assert kept(stars, bounds.polygon(SkyCoord(corners, unit="deg").fk4)) == triangle != []
    holed = shapely.Polygon([(-9, 50), (9, 50), (0, 70)], [corners])
    assert kept(stars, holed) == sorted(set(range(3000)) - set(triangle))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image\ncircle(1, 2, 3)", "in pixels"),
        ("icrs\npoint(1, 2)", "no area"),
        ("", "no region"),
        (None, "no such file"),
    ],
)
def test_a_wrong_region_is_named(cli, content, message):
    name = "field.reg" if content is None else cli.file("field.reg", content)
    cli("select", OPTICAL, "--in", name).fails(1, "--in field.reg", message)


def test_select_with_no_options_converts_and_needs_no_position(cli):
    name = cli.file("notes.csv", "id,note\n007,a\n8,\n")
    assert cli("select", name).out == "id\tnote\n007\ta\n8\t\n"
    assert cli("select", name, "-o", "notes.parquet").code == 0
    assert pq.read_table("notes.parquet").to_pydict() == {"id": ["007", "8"], "note": ["a", None]}
    cli("select", name, "-o", "notes.gpkg").fails(2, "--geom")


@pytest.mark.parametrize("ending", ["gpkg", "geojson", "fgb", "geoparquet"])
@pytest.mark.many_cases
def test_a_written_layer_opens_with_its_system(cli, ending):
    read = geopandas.read_parquet if ending == "geoparquet" else geopandas.read_file
    shapes = [shapely.box(0, 0, 5e5 + 1 / 3, 9), None, shapely.Point(1, 2)]
    zones = geopandas.GeoDataFrame(
        {"fid": [2**62, 7, 7], "name": ["é", None, "b"]}, geometry=shapes, crs=32632
    )
    zones.to_parquet("zones.parquet")
    assert cli("select", "zones.parquet", "-o", f"zones.{ending}").code == 0
    found = read(f"zones.{ending}")
    assert found.crs == zones.crs and found.geometry.tolist() == shapes
    assert found["fid"].tolist() == [2**62, 7, 7] and cli("select", f"zones.{ending}").column("name") == [
        "é",
        "",
        "b",
    ]
    points = cli.table("points.tsv", "x y", [(1, 2), ("", "")])
    done = cli(
        "join",
        points,
        f"zones.{ending}",
        "--crs1",
        32632,
        "--how",
        "left",
        "--ordered",
        "--columns",
        "n_1",
        "-o",
        f"in.{ending}",
    )
    assert done.code == 0, done.err
    assert (
        read(f"in.{ending}").geometry.tolist() == [shapes[2], shapes[2], None]
        and read(f"in.{ending}").crs == zones.crs
    )
    clock = cli.table("clock.tsv", "ra dec", [("01:00:00", "-00:30:00")])
    assert cli("select", clock, "-o", f"sky.{ending}").code == 0
    assert read(f"sky.{ending}").geometry.tolist() == [shapely.Point(15, -0.5)]


def test_a_bad_row_leaves_no_layer(cli):
    bad = cli.file("bad.csv", Path(INFRARED).read_text() + "x,east,1,1,1\n")
    cli("xmatch", OPTICAL, bad, "--radius", 1, "--tile-rows", 999, "-o", "out.gpkg").fails(1, "line 2002")
    assert not Path("out.gpkg").exists()


def test_objects_among_the_properties_can_be_reached(cli):
    def cell(number, **properties):
        shape = {"type": "Point", "coordinates": [number, 0]}
        return {"type": "Feature", "id": f"c{number}", "geometry": shape, "properties": properties}

    cells = [cell(1, classification={"name": "Tumor"}, measurements={"Nucleus: Area µm^2": 40, "a.b": 1})]
    cells += [cell(2, classification={"name": "Stroma"}, measurements={"Nucleus: Area µm^2": 9.5}), cell(3)]
    name = cli.file("cells.geojson", json.dumps(cells))
    assert cli("select", name, "--where", "classification.name == 'Tumor'").column("id") == ["c1"]
    assert cli("select", name, "--where", "`measurements.Nucleus: Area µm^2` < 20").column("id") == ["c2"]
    assert cli("join", name, name, "--where", "measurements_2.a.b > 0").pairs("id") == [("c1", "c1")]
    done = cli(
        "select",
        name,
        "--ordered",
        "--group-by",
        "classification.name",
        "--aggregate",
        "max(measurements.a.b) as b",
    )
    assert [tuple(row.values()) for row in done.rows] == [("Stroma", ""), ("Tumor", "1"), ("", "")]
    nested = pa.table({"n": [1, 2], "kind": [{"name": "a"}, None]})
    assert skyjoin.select(nested, where="kind.name == 'a'")["n"].to_pylist() == [1]
