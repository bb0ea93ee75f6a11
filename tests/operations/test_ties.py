import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

import skyjoin
from joiner.pairs import LEFT, Pairs
from skyjoin.criteria import nearest
from skyjoin.errors import UsageError
from tests.support import brute_force

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")
MODES = [("nearest", None), ("nearest", 3), ("nearest-right", 2)]


def expected_pairs(apart, limit, find, neighbors, is_self=False):
    """A pair's rank is 1 more than the number of its row's partners that are closer."""
    apart = np.where(apart <= limit, apart, np.inf)
    if is_self:
        np.fill_diagonal(apart, np.inf)
    if find == "nearest":
        ranks = 1 + (apart[:, None, :] < apart[:, :, None]).sum(axis=2)
    else:
        ranks = 1 + (apart[:, None, :] < apart[None, :, :]).sum(axis=0)
    kept = np.argwhere((ranks <= (neighbors or 1)) & np.isfinite(apart)).tolist()
    assert len(kept) > len({pair[find != "nearest"] for pair in kept}) * (neighbors or 1) / 2
    return [(i, j, ranks[i, j] if neighbors else None) for i, j in kept]


def lattice(rng, rows, kind):
    x, y = rng.integers(0, 8, (2, rows)).astype(float)
    x[: rows // 3], y[: rows // 3] = 3, 3
    shapes = shapely.points(x, y) if kind == "point" else shapely.box(2 * x, 2 * y, 2 * x + 1, 2 * y + 1)
    return pa.table(
        {"n": np.arange(rows), "geometry": shapely.to_wkt(shapes), "key": rng.integers(0, 2, rows)}
    )


def repeated_stars(rng, rows):
    ra, dec = rng.uniform(-5, 5, (2, 12))[:, rng.integers(0, 12, rows)]
    return pa.table({"n": np.arange(rows), "ra": ra % 360, "dec": dec, "key": rng.integers(0, 2, rows)})


@pytest.mark.parametrize(("find", "neighbors"), MODES)
@pytest.mark.parametrize("kinds", [("point", "point"), ("box", "point"), ("box", "box")])
def test_on_the_plane(rng, tuning, find, neighbors, kinds):
    left, right = lattice(rng, 60, kinds[0]), lattice(rng, 50, kinds[1])
    limit = rng.choice([None, 2])
    result = skyjoin.join(left, right, distance=limit, find=find, neighbors=neighbors, ties="all", **tuning)
    expected = expected_pairs(brute_force.distances(left, right), limit or np.inf, find, neighbors)
    assert sorted(brute_force.rows_of(result)) == expected


@pytest.mark.parametrize(("find", "neighbors"), MODES)
@pytest.mark.parametrize("is_self", [False, True])
def test_on_the_sky(rng, tuning, find, neighbors, is_self):
    left, right = repeated_stars(rng, 70), None if is_self else repeated_stars(rng, 60)
    limit = rng.choice([None, 9000])
    result = skyjoin.xmatch(left, right, radius=limit, find=find, neighbors=neighbors, ties="all", **tuning)
    apart = brute_force.separations_arcsec(left, right or left)
    assert sorted(brute_force.rows_of(result)) == expected_pairs(
        apart, limit or np.inf, find, neighbors, is_self
    )


@pytest.mark.parametrize(("find", "neighbors"), MODES)
@pytest.mark.parametrize("tuning", ["broadcast", "tiles"], indirect=True)
def test_with_polygons_on_the_sphere(rng, tuning, find, neighbors):
    """Octants overlap only as copies, and a point's distance from one is known in closed form."""
    stars = repeated_stars(rng, 50)
    east, north = rng.integers(0, 2, 16), rng.choice([-1, 1], 16)
    west_edges = np.where(east, 0, -90)
    octants = [
        f"POLYGON (({west} 0, {west + 90} 0, {west} {90 * pole}, {west} 0))"
        for west, pole in zip(west_edges, north, strict=True)
    ]
    fields = pa.table({"n": np.arange(16), "geometry": octants})
    ra, dec = (np.radians(stars[name])[:, None] for name in ("ra", "dec"))
    beyond_meridian = np.maximum(0, np.cos(dec) * np.sin(ra) * np.where(east, -1, 1))
    beyond_equator = np.maximum(0, -north * np.sin(dec))
    apart = np.degrees(np.arcsin(np.hypot(beyond_meridian, beyond_equator))) * 3600
    mode = {"find": find, "neighbors": neighbors, "ties": "all"}
    result = skyjoin.xmatch(stars, fields, radius=9000, **mode, **tuning)
    assert sorted(brute_force.rows_of(result)) == expected_pairs(apart, 9000, find, neighbors)


def test_in_three_dimensions(rng, tuning):
    left, right = (rng.integers(0, 5, (3, 60)) for _ in range(2))
    tables = (pa.table([np.arange(60), *points], list("nxyz")) for points in (left, right))
    result = skyjoin.join(*tables, z="z", find="nearest", neighbors=2, ties="all", **tuning)
    apart = np.linalg.norm(left[:, :, None] - right[:, None], axis=0)
    assert sorted(brute_force.rows_of(result)) == expected_pairs(apart, np.inf, "nearest", 2)


def test_the_pairs_are_those_of_geopandas(rng):
    tables = lattice(rng, 80, "point"), lattice(rng, 40, "box")
    frames = [geopandas.GeoDataFrame(geometry=brute_force.shapes_of(table)) for table in tables]
    expected = geopandas.sjoin_nearest(*frames, how="left", max_distance=1)["index_right"].fillna(-1)
    found = skyjoin.join(*tables, find="nearest", ties="all", distance=1, how="left", tile_rows=30)
    pairs = zip(found["n_1"].to_pylist(), found["n_2"].fill_null(-1).to_pylist(), strict=True)
    assert sorted(pairs) == sorted(expected.items())


@pytest.mark.parametrize(
    "inputs", [("db:left", "db:right"), ("left.parquet", "db:right"), ("db:left", "right.parquet")]
)
def test_with_stored_sides(rng, cli, inputs):
    tables = {"left": repeated_stars(rng, 70), "right": repeated_stars(rng, 60)}
    for name, table in tables.items():
        pq.write_table(table, f"{name}.parquet")
        assert cli("import", f"{name}s", f"{name}.parquet", "--db", "db").code == 0
    inputs = [f"{name}s" if name.startswith("db:") else name for name in inputs]
    options = [
        "--find",
        "nearest",
        "--neighbors",
        "2",
        "--ties",
        "all",
        "--columns",
        "n_1,n_2,rank",
        "--db",
        "db",
    ]
    for radius, limit in (["--radius", "2.5deg"], 9000), ([], np.inf):
        lines = cli("xmatch", *inputs, *radius, *options).out.splitlines()[1:]
        expected = expected_pairs(brute_force.separations_arcsec(*tables.values()), limit, "nearest", 2)
        assert sorted(tuple(map(int, line.split())) for line in lines) == expected


def test_any_number_of_ties_pass_through_in_batches():
    def batches(rows=None):
        return (
            Pairs(np.zeros(10, int), np.arange(start, start + 10), np.ones(10)) for start in range(0, 500, 10)
        )

    found = [
        pairs.right for pairs, _ in nearest.best_with_ties(batches(), LEFT, np.arange(500), 1, 20, batches)
    ]
    assert max(map(len, found)) == 10
    assert sorted(np.concatenate(found)) == list(range(500))


def test_ties_need_a_nearest_mode(rng):
    with pytest.raises(UsageError, match="nearest"):
        skyjoin.xmatch(repeated_stars(rng, 5), radius=1, find="one-to-one", ties="all")
