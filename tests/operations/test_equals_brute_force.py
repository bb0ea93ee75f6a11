"""The invariant: whatever the tiles, plan, index, memory or runner, the rows are those of brute force."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from astropy import units
from astropy.coordinates import SkyCoord

import skyjoin
from joiner.predicates import PREDICATES
from tests.support import awkward_tables, brute_force

FINDS = [
    ("all", None),
    ("nearest", None),
    ("nearest", 3),
    ("nearest-right", None),
    ("nearest-right", 2),
    ("one-to-one", None),
]
HOWS = ["inner", "left", "right", "outer", "left-only", "right-only"]
KINDS = [("point",), ("box",), ("line",), ("point", "line", "box", "triangle", "multi", "none")]


def two_sides(rng, make):
    left, right = (make(rows) for rows in rng.permutation([120, rng.choice([20, 100])]))
    return (left, None) if rng.random() < 0.2 else (left, right)


def check(function, left, right, matches, distance, mode, /, **options):
    result = function(left, right, **mode, **options)
    expected = brute_force.rows(matches, distance, is_self=right is None, **mode)
    assert brute_force.rows_of(result, mode.get("how", "inner")) == expected
    for name in {"sep_arcsec", "distance"} & set(result.schema.names):
        paired = [(i, j) for i, j, _ in expected if None not in (i, j)]
        assert result[name].drop_null().to_pylist() == pytest.approx(
            [distance[pair] for pair in paired], abs=1e-6
        )


@pytest.mark.parametrize(("find", "neighbors"), FINDS)
@pytest.mark.parametrize("hows", [HOWS[:3], HOWS[3:]], ids=["few", "many"])
def test_sky_matches(rng, tuning, find, neighbors, hows):
    for how in hows if tuning["runner"] == "embedded" else [rng.choice(hows)]:
        radius = rng.choice([0.01, 1, 3600, 29 * 3600])
        left, right = two_sides(rng, lambda rows: awkward_tables.catalog(rng, rows, radius))  # noqa: B023
        apart = brute_force.separations_arcsec(left, right or left)
        mode = {"find": find, "neighbors": neighbors, "how": how}
        check(skyjoin.xmatch, left, right, apart <= radius, apart, mode, radius=radius, **tuning)


@pytest.mark.slow
@pytest.mark.parametrize(("find", "neighbors"), FINDS)
@pytest.mark.parametrize("space", ["sky", "plane"])
def test_text_files_in_many_splits_on_two_workers(rng, tmp_path, monkeypatch, space, find, neighbors):
    monkeypatch.setattr("skyjoin.runners.embedded.runner._LEAST_BYTES_FOR_WORKERS", 0)
    monkeypatch.setattr("skyjoin.runners.embedded.runner._LEAST_TASK_BYTES", 0)
    monkeypatch.setattr("skyjoin.engine.planning.planner._LEAST_SPLIT_BYTES", 500)
    if space == "sky":
        sides = [awkward_tables.catalog(rng, rows, 2) for rows in (150, 100)]
        function, apart, limit = skyjoin.xmatch, brute_force.separations_arcsec(*sides), {"radius": 1.5}
    else:
        sides = [awkward_tables.shapes(rng, rows) for rows in (150, 100)]
        function, apart, limit = skyjoin.join, brute_force.distances(*sides), {"distance": 1.5}
    paths = [tmp_path / "left.csv", tmp_path / "right.tsv"]
    for table, path, delimiter in zip(sides, paths, ",\t", strict=True):
        table.to_pandas().to_csv(path, sep=delimiter, index=False)
    mode = {"find": find, "neighbors": neighbors, "how": rng.choice(HOWS)}
    check(function, *paths, apart <= 1.5, apart, mode, **limit, workers=2, tile_rows=rng.choice([None, 30]))


@pytest.mark.parametrize("radius", [0, 100 * 3600, 180 * 3600, 400 * 3600])
def test_any_radius(rng, radius):
    left, right = (awkward_tables.catalog(rng, 40, 50_000) for _ in range(2))
    apart = brute_force.separations_arcsec(left, right)
    result = skyjoin.xmatch(left, right, radius=radius, tile_rows=10)
    assert sorted(brute_force.rows_of(result)) == sorted(brute_force.rows(apart <= radius, apart))


@pytest.mark.parametrize("find", ["nearest", "nearest-right"])
@pytest.mark.slow
def test_the_nearest_on_the_whole_sky_are_found_from_a_sample_of_landmarks(rng, monkeypatch, find):
    monkeypatch.setattr("skyjoin.engine.planning.sampling.MOST_ROWS", 150)
    left, right = two_sides(rng, lambda rows: awkward_tables.catalog(rng, 5 * rows, 3600))
    apart = brute_force.separations_arcsec(left, right or left)
    mode = {"find": find, "neighbors": 3, "how": "outer"}
    check(skyjoin.xmatch, left, right, apart < np.inf, apart, mode, radius="180deg", tile_rows=60)


@pytest.mark.parametrize("predicate", PREDICATES)
def test_planar_predicates(rng, tuning, predicate):
    left, right = two_sides(
        rng, lambda rows: awkward_tables.shapes(rng, rows // 2, KINDS[rng.choice([0, 1, 3, 3])])
    )
    matches = brute_force.holds(predicate, left, right or left)
    mode = {"how": rng.choice(HOWS[:4])}
    check(skyjoin.join, left, right, matches, np.zeros(matches.shape), mode, predicate=predicate, **tuning)


@pytest.mark.parametrize("predicate", PREDICATES)
@pytest.mark.parametrize("kind", ["invalid", "on edges"])
def test_planar_predicates_of_degenerate_shapes(rng, tuning, kind, predicate):
    left, right = degenerate_sides(rng, kind)
    if predicate in ("st_within", "st_covered_by"):
        left, right = right, left
    matches = brute_force.holds(predicate, left, right)
    check(skyjoin.join, left, right, matches, np.zeros(matches.shape), {}, predicate=predicate, **tuning)


@pytest.mark.parametrize(("find", "limit"), [("all", 0), ("nearest", None), ("one-to-one", 1)])
@pytest.mark.parametrize("kind", ["invalid", "on edges"])
def test_planar_distances_of_degenerate_shapes(rng, tuning, kind, find, limit):
    left, right = degenerate_sides(rng, kind)
    apart = brute_force.distances(left, right)
    matches = apart <= (np.inf if limit is None else limit)
    check(skyjoin.join, left, right, matches, apart, {"find": find}, distance=limit, **tuning)


def degenerate_sides(rng, kind):
    if kind == "invalid":
        return [awkward_tables.invalid_shapes(rng, 30) for _ in range(2)]
    return awkward_tables.shapes_on_edges(rng, 60)


@pytest.mark.parametrize(("find", "neighbors"), FINDS)
@pytest.mark.parametrize("limit", [0, 1.5, None])
def test_planar_distances(rng, tuning, find, neighbors, limit):
    limit = 5 if limit is None and not find.startswith("nearest") else limit
    left, right = two_sides(rng, lambda rows: awkward_tables.shapes(rng, rows, KINDS[rng.integers(4)]))
    apart = brute_force.distances(left, right or left)
    mode = {"find": find, "neighbors": neighbors, "how": rng.choice(HOWS)}
    check(
        skyjoin.join,
        left,
        right,
        apart <= (np.inf if limit is None else limit),
        apart,
        mode,
        distance=limit,
        **tuning,
    )


@pytest.mark.parametrize("predicate", ["st_intersects", "st_disjoint"])
@pytest.mark.parametrize("find", ["nearest", "nearest-right", "one-to-one"])
@pytest.mark.many_cases
def test_best_matches_under_a_predicate(rng, predicate, find):
    left, right = (awkward_tables.shapes(rng, 50) for _ in range(2))
    matches, apart = brute_force.holds(predicate, left, right), brute_force.distances(left, right)
    check(
        skyjoin.join,
        left,
        right,
        matches,
        apart,
        {"find": find, "how": "outer"},
        predicate=predicate,
        tile_rows=20,
    )


@pytest.mark.parametrize("find", ["all", "nearest", "one-to-one"])
def test_matching_by_errors(rng, tuning, find):
    left, right = (awkward_tables.catalog(rng, 100, 3) for _ in range(2))
    errors = rng.exponential(0.4, (2, 100)) * np.where(rng.random((2, 100)) < 0.02, 1e5, 1)
    left, right = left.append_column("e", [errors[0]]), right.append_column("e", [errors[1] * 1000])
    cap, apart = rng.choice([None, 2]), brute_force.separations_arcsec(left, right)
    matches = apart <= np.minimum(2.5 * np.hypot(errors[0][:, None], errors[1]), cap or np.inf)
    options = {"err1": "e:arcsec", "err2": "e:mas", "sigma": 2.5, "radius": cap}
    check(skyjoin.xmatch, left, right, matches, apart, {"find": find, "how": "outer"}, **options, **tuning)


def test_proper_motions_with_an_epoch_for_each_row(rng, tuning):
    left = awkward_tables.catalog(rng, 100, 300)
    ra, dec = np.nan_to_num(left["ra"].to_pylist()), np.clip(left["dec"], -89.99, 89.99)
    speed, heading, years = (
        rng.exponential(300, 100),
        rng.uniform(0, 2 * np.pi, 100),
        rng.uniform(-30, 30, 100),
    )
    speed[0] = 10_000
    then = SkyCoord(ra, dec, unit="deg").directional_offset_by(heading * units.rad, speed * years * units.mas)
    left = pa.table({"n": left["n"], "ra": then.ra.deg, "dec": then.dec.deg})
    motion = {"east": speed * np.sin(heading), "north": speed * np.cos(heading), "epoch": 2000 - years}
    right = pa.table({"n": left["n"], "ra": ra, "dec": dec} | motion)
    options = {"pmra2": "east", "pmdec2": "north", "epoch1": 2000, "epoch2": "epoch"}
    result = skyjoin.xmatch(left, right, radius="2mas", **options, **tuning)
    assert brute_force.rows_of(result) == [(n, n, None) for n in range(100)]
    assert result["ra_2"].to_pylist() == ra.tolist()


@pytest.mark.parametrize("space", ["sky", "plane", "chain", "invalid"])
def test_groups(rng, tuning, space):
    if space == "sky":
        table, options = awkward_tables.catalog(rng, 200, 2), {"radius": 1}
        matches = brute_force.separations_arcsec(table, table) <= 1
    else:
        table, options = awkward_tables.shapes(rng, 150, KINDS[rng.choice([0, 3])]), {"distance": 1}
        if space == "invalid":
            table, options = awkward_tables.invalid_shapes(rng, 12), {"distance": 0}
        if space == "chain":
            table = pa.table(
                {"n": range(150), "geometry": [f"POINT ({x + x // 60} 0)" for x in rng.permutation(150)]}
            )
        matches = brute_force.distances(table, table) <= options["distance"]
    expected = brute_force.groups(matches)
    result = skyjoin.group(table, **options, **tuning).to_pydict()
    assert result["n"] == list(range(len(table)))
    assert list(zip(result["group_id"], result["group_size"], strict=True)) == expected
    firsts = skyjoin.group(table, keep="first", **options, **tuning)["n"].to_pylist()
    assert firsts == sorted({first - 1 for first, _ in expected})


@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.parametrize("radius", [0, 0.3, 1, 2.5, 50])
def test_density(rng, runner, radius):
    x, y = np.concatenate([rng.uniform(-3, 23, (2, 300)), rng.integers(-2, 42, (2, 300)) / 2], axis=1)
    counts = skyjoin.density(
        pa.table({"x": x, "y": y}), radius=radius, extent=(0, 0, 20, 20), size=(20, 40), runner=runner
    )
    rows, columns = np.meshgrid(np.arange(40) / 2 + 0.25, np.arange(20) + 0.5, indexing="ij")
    assert (counts == (np.hypot(columns[..., None] - x, rows[..., None] - y) <= radius).sum(axis=2)).all()


@pytest.mark.parametrize("find", ["all", "nearest", "one-to-one"])
def test_empty_inputs(rng, tuning, find):
    makers = {
        skyjoin.xmatch: (lambda rows: awkward_tables.catalog(rng, rows, 1), {"radius": 1}),
        skyjoin.join: (
            lambda rows: awkward_tables.shapes(rng, rows),
            {} if find == "nearest" else {"distance": 1},
        ),
    }
    for (function, (make, options)), sizes in itertools.product(makers.items(), [(0, 0), (0, 5), (5, 0)]):
        nothing = np.zeros(sizes, bool)
        check(
            function, *map(make, sizes), nothing, nothing, {"find": find, "how": "outer"}, **options, **tuning
        )
