"""`join` with `--measures`, `--by` and coordinate systems, beside shapely and GeoPandas."""

import json

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

import skyjoin
from joiner.kernels import areas
from skyjoin import arrays
from tests.support.real_data import real
from tests.support.spherical_shapes import table


def blobs(rng, count, origin=0.0, on_grid=False):
    turn = np.sort(rng.uniform(0, 2 * np.pi, (count, 9)))[:, :: rng.choice([1, -1])]
    rings = rng.uniform(0, 30, (count, 1, 2)) + rng.uniform(1, 5, (count, 9, 1)) * np.stack(
        [np.cos(turn), np.sin(turn)], -1
    )
    return shapely.polygons((rings.round() if on_grid else rings) + origin)


def valid(shapes):
    return shapes[shapely.is_valid(shapes)]


@pytest.mark.parametrize(("origin", "on_grid"), [(0, False), (5e6, False), (0, True)])
@pytest.mark.slow
def test_the_kernel_gives_the_areas_of_geos_or_none(rng, origin, on_grid):
    left, right = blobs(rng, 300, origin, on_grid), blobs(rng, 300, origin, on_grid)
    i, j = shapely.STRtree(right).query(left)
    wkb = [
        part
        for side in (left, right)
        for part in arrays.bytes_and_offsets(pa.array(shapely.to_wkb(side), pa.large_binary()))
    ]
    found = areas.shared(*wkb, i, j)
    a, b = (side[rows[~np.isnan(found[0])]] for side, rows in ((left, i), (right, j)))
    assert len(a) > 300 and shapely.is_valid([a, b]).all()
    moved = [shapely.transform(side, lambda xy: xy - origin) for side in (a, b)]
    assert found[:, ~np.isnan(found[0])] == pytest.approx(
        shapely.area([shapely.intersection(*moved), *moved]), rel=1e-9
    )


@pytest.mark.slow
def test_measures_and_ranks_equal_shapely_s(rng, tuning):
    left, right = (np.r_[valid(blobs(rng, 25)), shapely.points(rng.uniform(0, 30, (9, 2)))] for _ in range(2))
    left[0], right[:2] = shapely.box(-5, -5, 40, 40).difference(left[0]), left[1:3]
    common = shapely.intersection(left[:, None], right)
    overlap, total = shapely.area(common), shapely.area(left)[:, None] + shapely.area(right)
    meets, jaccard = ~shapely.is_empty(common), overlap / np.maximum(total - overlap, 1e-9)
    result = skyjoin.join(table(left), table(right), measures="overlap,jaccard,dice,intersection", **tuning)
    i, j = np.array(result["n_1"]), np.array(result["n_2"])
    assert np.c_[i, j].tolist() == np.argwhere(meets).tolist()
    for name, expected in {
        "overlap": overlap,
        "jaccard": jaccard,
        "dice": 2 * overlap / np.maximum(total, 1e-9),
    }.items():
        assert np.array(result[name]) == pytest.approx(expected[i, j], rel=1e-9)
    assert shapely.equals(shapely.from_wkb(result["intersection"].to_pylist()), common[i, j]).all()
    assert result["jaccard"].to_pylist().count(1) == 2
    best = skyjoin.join(table(left), table(right), find="nearest", by="jaccard", how="left", **tuning)
    chosen = np.where(meets, jaccard, -1).argmax(axis=1)
    assert best["n_2"].to_pylist() == [
        n if some else None for n, some in zip(chosen, meets.any(axis=1), strict=True)
    ]
    assert best.column_names[4:] == ["jaccard"]
    taken = []
    for a, b in sorted(np.argwhere(meets).tolist(), key=lambda pair: -jaccard[*pair]):
        taken += [(a, b)] * all(a != x and b != y for x, y in taken)
    once = skyjoin.join(table(left), table(right), find="one-to-one", by="jaccard", **tuning)
    assert list(zip(once["n_1"].to_pylist(), once["n_2"].to_pylist(), strict=True)) == sorted(taken)


def test_a_ring_that_crosses_itself_is_measured_as_repaired():
    sides = shapely.from_wkt("POLYGON ((0 0, 4 3, 4 0, 0 2, 0 0))"), shapely.box(1, -1, 9, 9)
    expected = sides[1].intersection(shapely.make_valid(sides[0])).area
    assert skyjoin.join(*sides, measures="overlap", make_valid=True)["overlap"].to_pylist() == pytest.approx(
        [expected]
    )


@pytest.mark.slow
def test_two_maps_of_one_place():
    sides = real("plane/osm/planet.tsv"), real("plane/osm/europe.tsv")
    pairs = skyjoin.join(*sides, measures="overlap,jaccard", columns="overlap,jaccard", into="pandas")
    assert (len(pairs), (pairs["jaccard"] > 0.5).sum()) == (35_340, 13_942)
    assert pairs["overlap"].sum() == pytest.approx(0.00167733991, abs=1e-11)
    assert pairs["jaccard"].mean() == pytest.approx(0.3945345, abs=1e-7)
    for predicate, count in {"covers": 16_739, "covered_by": 16_951, "contains_properly": 2_945}.items():
        assert len(skyjoin.join(*sides, predicate=predicate, columns="col1_1")) == count


@pytest.mark.slow
def test_sides_are_compared_in_one_system_and_printed_as_given(rng, tuning):
    zones = (
        geopandas.GeoSeries(valid(blobs(rng, 40)), crs=4326).scale(0.01, 0.01, origin=(9, 50)).to_crs(32632)
    )
    lon, lat = (rng.uniform(0, 30, (300, 2)) - (9, 50)).T / 100 + [[9], [50]]
    places, points = pa.table({"lon": lon, "lat": lat}), geopandas.GeoSeries.from_xy(lon, lat, crs=4326)
    for system, options in ((32632, {}), (3035, {"to_crs": 3035})):
        result = skyjoin.join(
            zones, places, crs2="EPSG:4326", distance=300, **options, **tuning | {"index": True}
        )
        apart = shapely.distance(
            zones.segmentize(20).to_crs(system).to_numpy()[:, None], points.to_crs(system).to_numpy()
        )
        i, j = np.array(result["index_1"]), np.array(result["index_2"])
        assert sorted(np.c_[i, j].tolist()) == np.argwhere(apart <= 300).tolist() != []
        assert np.array(result["distance"]) == pytest.approx(
            apart[i, j], abs=1e-6 if system == 32632 else 0.1
        )
        assert result["lon_2"].to_pylist() == lon[j].tolist()
        assert geopandas.GeoDataFrame.from_arrow(result).crs == zones.crs


@pytest.mark.slow
def test_what_the_summary_and_the_errors_say_of_systems(cli):
    places = cli.table("places.tsv", "lon lat", [(9, 50), (9, 95)])
    zone = geopandas.GeoSeries([shapely.box(8, 49, 10, 51)], crs=4326)
    zone.to_crs(32632).to_file("zone.gpkg")
    cli("join", places, "zone.gpkg").fails(2, "--crs1 EPSG:4326")
    cli("join", "zone.gpkg", places, "--x2", "lon", "--y2", "lat").fails(2, "--crs2")
    cli("join", "zone.gpkg", places, "--crs2", "EPSG:4326").fails(1, "line 3", "cannot be reprojected")
    cli("join", "zone.gpkg", places, "--crs2", "nonsense").fails(2, "no coordinate system")
    done = cli("join", "zone.gpkg", places, "--crs2", 4326, "--rejects", "bad.tsv", "--distance", 1)
    assert done.column("n_2") == ["1"] and "reprojected from EPSG:4326 to EPSG:32632" in done.err
    assert "distances are in the system's unit, metre" in done.err
    assert "accuracy of 2 m" in cli("join", "zone.gpkg", places, "--crs2", 4277, "--rejects", "bad.tsv").err


def test_spherical_edges_are_refused_on_the_plane_and_kept_on_the_sphere(cli):
    geo = {"columns": {"geometry": {"encoding": "WKB", "edges": "spherical"}}, "primary_column": "geometry"}
    shapes = pa.table({"geometry": [shapely.box(170, 0, -170, 9).wkb]})
    pq.write_table(shapes.replace_schema_metadata({"geo": json.dumps(geo)}), "fiji.parquet")
    places = cli.table("places.tsv", "lon lat", [(179, 5), (0, 5)])
    assert cli("xmatch", "fiji.parquet", places, "-o", "found.parquet").code == 0
    assert pq.read_table("found.parquet")["n_2"].to_pylist() == [1]
    for name in ("fiji.parquet", "found.parquet"):
        cli("join", name, places).fails(2, "spherical edges", "xmatch")
