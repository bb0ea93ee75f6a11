"""--on and --match-if give the rows of brute force, whatever the criterion, the mode and the tiles."""

import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
import shapely

import skyjoin
from skyjoin.criteria.sky.radius import WithinRadius
from tests.operations.test_equals_brute_force import FINDS, HOWS, check
from tests.support import awkward_tables, brute_force, runs
from tests.support.conditions import CONDITIONS, allowed, with_attributes
from tests.support.real_data import require

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")
KEYED = [name for name, (options, _) in CONDITIONS.items() if "match_if" not in options]
every_tuning = pytest.mark.parametrize(
    "tuning",
    ["broadcast", "tiles", *(pytest.param(name, marks=pytest.mark.slow) for name in ("cramped", "inline"))],
    indirect=True,
)


def two_sides(rng, make):
    left, right = (with_attributes(rng, make(rows)) for rows in rng.permutation([120, rng.choice([30, 100])]))
    return (left, None) if rng.random() < 0.2 else (left, right)


def some_conditions(rng, count, names=tuple(CONDITIONS)):
    return rng.choice(names, count, replace=False).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("find", "neighbors"), FINDS)
@every_tuning
def test_sky_matches(rng, tuning, find, neighbors):
    for name, how in zip(some_conditions(rng, 3), rng.permutation(HOWS), strict=False):
        radius = rng.choice([1, 3600, 29 * 3600])
        left, right = two_sides(rng, lambda rows: awkward_tables.catalog(rng, rows, radius / 2))  # noqa: B023
        apart = brute_force.separations_arcsec(left, right or left)
        matches = (apart <= radius) & allowed(name, left, right or left)
        mode = {"find": find, "neighbors": neighbors, "how": how}
        check(
            skyjoin.xmatch, left, right, matches, apart, mode, radius=radius, **CONDITIONS[name][0], **tuning
        )


@pytest.mark.slow
@pytest.mark.parametrize(("find", "neighbors"), FINDS)
@every_tuning
def test_distances_on_the_plane(rng, tuning, find, neighbors):
    for name, kinds in zip(
        some_conditions(rng, 2), [("point",), ("point", "line", "box", "none")], strict=True
    ):
        left, right = two_sides(rng, lambda rows: awkward_tables.shapes(rng, rows, kinds))  # noqa: B023
        apart = brute_force.distances(left, right or left)
        matches = (apart <= 6) & allowed(name, left, right or left)
        mode = {"find": find, "neighbors": neighbors, "how": rng.choice(HOWS)}
        options = {"distance": 6, "planar": True, **CONDITIONS[name][0], **tuning}
        check(skyjoin.join, left, right, matches, apart, mode, **options)


@pytest.mark.parametrize(("find", "neighbors"), FINDS[1:5])
@every_tuning
def test_the_nearest_of_the_same_key_however_far(rng, tuning, find, neighbors):
    mode = {"find": find, "neighbors": neighbors, "how": "outer"}
    on_sky, of_points, of_shapes = some_conditions(rng, 3, KEYED)
    left, right = two_sides(rng, lambda rows: awkward_tables.catalog(rng, rows, 20_000))
    apart = brute_force.separations_arcsec(left, right or left)
    matches = np.isfinite(apart) & allowed(on_sky, left, right or left)
    check(skyjoin.xmatch, left, right, matches, apart, mode, **CONDITIONS[on_sky][0], **tuning)
    for name, kinds in ((of_points, ("point",)), (of_shapes, ("point", "line", "box"))):
        left, right = two_sides(rng, lambda rows: awkward_tables.shapes(rng, rows, kinds))  # noqa: B023
        apart = brute_force.distances(left, right or left)
        matches = allowed(name, left, right or left)
        check(skyjoin.join, left, right, matches, apart, mode, planar=True, **CONDITIONS[name][0], **tuning)


@pytest.mark.slow
@pytest.mark.parametrize("predicate", ["intersects", "within", "disjoint"])
@every_tuning
def test_predicates(rng, tuning, predicate):
    for name, find in zip(some_conditions(rng, 2), ["all", "nearest"], strict=True):
        left, right = two_sides(rng, lambda rows: awkward_tables.shapes(rng, rows))
        matches = brute_force.holds(predicate, left, right or left) & allowed(name, left, right or left)
        apart, mode = brute_force.distances(left, right or left), {"find": find, "how": "outer"}
        if find == "all":
            apart = np.zeros_like(apart)
        options = {"predicate": predicate, "planar": True, **CONDITIONS[name][0], **tuning}
        check(skyjoin.join, left, right, matches, apart, mode, **options)


def test_a_condition_changes_no_column(rng):
    shapes = with_attributes(rng, awkward_tables.shapes(rng, 20))
    options = {"predicate": "intersects", "find": "nearest", "planar": True}
    with_condition = skyjoin.join(shapes, match_if="distance == 0", **options)
    assert with_condition.equals(skyjoin.join(shapes, **options))


@pytest.mark.slow
@every_tuning
def test_overlap_in_the_condition(rng, tuning):
    left, right = (with_attributes(rng, awkward_tables.shapes(rng, 150, ("box",))) for _ in "ab")
    a, b = brute_force.shapes_of(left)[:, None], brute_force.shapes_of(right)
    jaccard = shapely.area(shapely.intersection(a, b)) / shapely.area(shapely.union(a, b))
    matches = (jaccard >= 0.1) & allowed("one key", left, right)
    assert matches.sum() > 10
    options = {"on": "k", "match_if": "jaccard >= 0.1", "by": "jaccard", "planar": True, **tuning}
    check(skyjoin.join, left, right, matches, -jaccard, {"find": "one-to-one", "how": "left"}, **options)


@every_tuning
def test_errors_and_the_separation_in_the_condition(rng, tuning):
    left, right = (with_attributes(rng, awkward_tables.catalog(rng, 120, 2)) for _ in "ab")
    apart = brute_force.separations_arcsec(left, right)
    matches = (apart > 0.5) & (apart <= 3 * np.hypot(1, 1)) & allowed("one key", left, right)
    options = {"err": "1arcsec", "on": "k", "match_if": "sep_arcsec > 0.5", **tuning}
    check(skyjoin.xmatch, left, right, matches, apart, {"find": "nearest", "how": "outer"}, **options)


@pytest.mark.parametrize("geometry", ["POINT ({0} {1})", "LINESTRING ({0} {1}, {0} {2})"])
@every_tuning
def test_on_the_globe_a_key_gives_what_a_join_of_each_key_gives(rng, tuning, geometry):
    def side():
        places = rng.uniform([-180, -80], [180, 80], (60, 2))
        shapes = [geometry.format(x, y, y + 5) for x, y in places]
        return pa.table({"n": np.arange(60), "geometry": shapes, "k": rng.integers(3, size=60)})

    left, right, options = side(), side(), {"crs": "EPSG:4326", "find": "nearest", "neighbors": 2}
    expected = [
        row
        for key in range(3)
        for row in brute_force.rows_of(
            skyjoin.join(*(one.filter(one["k"].to_numpy() == key) for one in (left, right)), **options)
        )
    ]
    found = brute_force.rows_of(skyjoin.join(left, right, on="k", **options, **tuning))
    assert sorted(found) == sorted(expected) and len(found) == 120


@pytest.mark.parametrize("name", CONDITIONS)
@every_tuning
def test_groups_link_rows_that_pair_in_either_order(rng, tuning, name):
    if rng.random() < 0.5:
        table = with_attributes(rng, awkward_tables.catalog(rng, 150, 1))
        is_near, options = brute_force.separations_arcsec(table, table) <= 1, {"radius": 1}
    else:
        table = with_attributes(rng, awkward_tables.shapes(rng, 150, ("point", "none")))
        is_near, options = brute_force.distances(table, table) <= 3, {"distance": 3, "planar": True}
    found = skyjoin.group(table, **options, **CONDITIONS[name][0], **tuning)
    groups = list(zip(found["group_id"].to_pylist(), found["group_size"].to_pylist(), strict=True))
    assert groups == brute_force.groups(is_near & allowed(name, table, table))


@pytest.mark.parametrize(
    "options",
    [
        {"on": "epoch"},
        {"match_if": "epoch_1 == epoch_2"},
        {"match_if": "abs(epoch_1 - epoch_2) <= 0.5"},
        {"match_if": "-0.25 <= epoch_2 - epoch_1 <= 0.75 and ra_1 > 0"},
        {"match_if": "time_2 >= time_1 and time_2 - time_1 < '1h'"},
        {"match_if": "abs(seconds(time_1 - time_2)) < 60 * 60"},
    ],
)
def test_the_epochs_of_one_star_make_few_pairs_in_vain(monkeypatch, cli, tmp_path, options):
    epochs, made = np.arange(2000), []
    times = np.datetime64("2020-01-01T00:00:00") + epochs * 3600
    star = pa.table(
        {"ra": epochs * 0 + 10.0, "dec": epochs * 0.0, "epoch": epochs, "time": times.astype(str)}
    )
    pairs = WithinRadius.pairs

    def counted_pairs(*arguments):
        for found in pairs(*arguments):
            made.append(len(found.left))
            yield found

    monkeypatch.setattr(WithinRadius, "pairs", counted_pairs)
    assert len(skyjoin.xmatch(star, star, radius=1, tile_rows=400, **options)) == 2000
    assert 2000 <= sum(made) < 5 * 2000
    pyarrow.csv.write_csv(star, tmp_path / "star.csv")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    plan = cli("xmatch", tmp_path / "star.csv", "--radius", 1, "--tile-rows", 400, "--explain", *flags)
    assert "; 0 cut in chunks" in plan.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("matcher", "parameters", "column", "options"),
    [
        ("sky+1d", "20 0.5", "k", {"on": "k"}),
        ("sky+1d", "20 0.7", "t", {"match_if": "abs(t_1 - t_2) <= 0.7"}),
    ],
)
def test_stilts_agrees(rng, tmp_path, matcher, parameters, column, options):
    require(shutil.which("stilts"), "needs STILTS")
    paths = [tmp_path / "left.csv", tmp_path / "right.csv"]
    for path in paths:
        ra, dec, t = rng.uniform([[10], [20], [0]], [[10.2], [20.2], [10]], (3, 3000))
        k = pa.array(rng.integers(5, size=3000), mask=rng.random(3000) < 0.05)
        pyarrow.csv.write_csv(pa.table({"n": np.arange(3000), "ra": ra, "dec": dec, "k": k, "t": t}), path)
    command = ["stilts", "tmatch2", f"matcher={matcher}", f"params={parameters}", "find=all", "progress=none"]
    for number, path in enumerate(paths, 1):
        command += [f"in{number}={path}", f"ifmt{number}=csv", f"values{number}=ra dec {column}"]
    done = subprocess.run(
        [*command, "ocmd=keepcols 'n_1 n_2'", "ofmt=csv-noheader"], capture_output=True, check=True
    )
    theirs = sorted((*map(int, line.split(b",")), None) for line in done.stdout.split())
    assert sorted(brute_force.rows_of(skyjoin.xmatch(*paths, radius=20, tile_rows=500, **options))) == theirs
    assert len(theirs) > 1000


def test_conditions_reach_the_tasks_of_another_runner(cli):
    command = (*runs.SKY, "--match-if", "abs(dec_1 - dec_2) < 0.002", "--on", "floor(dec)", "--how", "outer")
    runs.assert_same_rows(cli, command, "--runner", "inline", "--tile-rows", 500)


@pytest.mark.parametrize(
    ("options", "is_hinted"),
    [
        (["--find", "nearest", "--where", "mag_1 < mag_2"], True),
        (["--find", "one-to-one", "--where", "mag_1 < mag_2", "--aggregate", "count() as n"], True),
        (["--find", "all", "--where", "mag_1 < mag_2"], False),
        (["--find", "nearest", "--where", "mag_1 < 20"], False),
        (["--find", "nearest", "--where", "mag_1 < mag_2 + 99", "--how", "left"], False),
    ],
)
def test_a_filter_on_chosen_pairs_gets_a_hint(cli, options, is_hinted):
    assert ("--match-if" in cli(*runs.SKY, *options).err) == is_hinted


@every_tuning
def test_three_dimensions_and_ties(rng, tuning):
    points = rng.integers(0, 8, (2, 3, 100))
    left, right = (
        with_attributes(rng, pa.table({"n": np.arange(100), "x": x, "y": y, "z": z})) for x, y, z in points
    )
    apart = np.linalg.norm(points[0][:, :, None] - points[1][:, None], axis=0)
    for name, distance in (("a heavy key", None), ("a window", 4)):
        matches = (apart <= (distance or np.inf)) & allowed(name, left, right)
        are_nearest = matches & (apart == np.where(matches, apart, np.inf).min(axis=1, keepdims=True))
        options = {"z": "z", "distance": distance, "planar": True, **CONDITIONS[name][0], **tuning}
        found = skyjoin.join(left, right, find="nearest", ties="all", **options)
        assert [list(row[:2]) for row in brute_force.rows_of(found)] == np.argwhere(are_nearest).tolist()


@pytest.mark.slow
def test_stilts_finds_the_same_groups_with_an_exact_key(rng, tmp_path):
    """Debian's STILTS crashes on `sky+exact` in `tmatch2`, but not in `tmatch1`."""
    require(shutil.which("stilts"), "needs STILTS")
    ra, dec = rng.uniform([[10], [20]], [[10.2], [20.2]], (2, 3000))
    path = tmp_path / "stars.csv"
    pyarrow.csv.write_csv(pa.table({"ra": ra, "dec": dec, "k": rng.integers(5, size=3000)}), path)
    options = ["matcher=sky+exact", "params=20", "values=ra dec k", "action=identify", "progress=none"]
    command = ["stilts", "tmatch1", f"in={path}", "ifmt=csv", *options, "ofmt=csv"]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    theirs = pyarrow.csv.read_csv(pa.py_buffer(printed))["GroupSize"].fill_null(1).to_pylist()
    assert skyjoin.group(path, radius=20, on="k", tile_rows=500)["group_size"].to_pylist() == theirs
    assert max(theirs) > 5
