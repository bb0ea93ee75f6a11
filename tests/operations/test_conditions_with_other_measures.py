"""Keys and conditions around ties, a third dimension, radii in kpc, ellipses and proper motions."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.cosmology import Planck18

import skyjoin
from tests.support import brute_force

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")
WINDOW = "abs(time_1 - time_2) <= '20min'"


def rows_of(rng, count):
    x, y, z = rng.integers(0, 4, (3, count))
    ra, dec = rng.uniform(0, 0.01, (2, count))
    minutes = rng.integers(0, 60, count)
    return pa.table(
        {"n": np.arange(count), "x": x, "y": y, "z": z, "ra": ra, "dec": dec}
        | {"redshift": rng.uniform(0.1, 1, count), "key": rng.integers(0, 2, count), "minutes": minutes}
        | {"time": [f"2024-05-01T10:{minute:02}" for minute in minutes]}
    )


def gaps(left, right, name):
    return np.subtract.outer(np.array(left[name]), np.array(right[name]))


def allowed(left, right, match_if):
    in_window = np.abs(gaps(left, right, "minutes")) <= 20 if match_if else True
    return (gaps(left, right, "key") == 0) & in_window


def distances(left, right):
    return np.sqrt(sum(gaps(left, right, axis) ** 2 for axis in "xyz"))


def projected_kpc(left, right):
    scales = Planck18.angular_diameter_distance(np.array(right["redshift"])).to_value("kpc")
    return np.radians(brute_force.separations_arcsec(left, right) / 3600) * scales


@pytest.mark.parametrize(("match_if", "limit"), [(None, None), (WINDOW, 2)])
def test_tied_nearest_in_three_dimensions(rng, tuning, match_if, limit):
    left, right = rows_of(rng, 80), rows_of(rng, 70)
    options = {"on": "key", "match_if": match_if, "distance": limit, **tuning}
    result = skyjoin.join(left, right, z="z", find="nearest", ties="all", **options)
    apart = np.where(allowed(left, right, match_if), distances(left, right), np.nan)
    is_nearest = (apart == np.nanmin(apart, axis=1, keepdims=True)) & (apart <= (limit or np.inf))
    assert brute_force.rows_of(result) == brute_force.rows(is_nearest, apart)


@pytest.mark.parametrize("match_if", [None, WINDOW])
@pytest.mark.slow
def test_groups(rng, tuning, match_if):
    table = rows_of(rng, 90)
    for options, is_near in (
        ({"z": "z", "distance": 1}, distances(table, table) <= 1),
        ({"radius": "30kpc", "redshift": "redshift"}, projected_kpc(table, table) <= 30),
    ):
        found = skyjoin.group(table, on="key", match_if=match_if, **options, **tuning).to_pylist()
        expected = brute_force.groups(is_near & allowed(table, table, match_if))
        assert [(row["group_id"], row["group_size"]) for row in found] == expected


@pytest.mark.slow
def test_nearest_at_a_redshift_and_within_a_computed_size(rng, tuning):
    left, right = rows_of(rng, 80), rows_of(rng, 70)
    options = {"on": "key", "find": "nearest", **tuning}
    apart, may_pair = projected_kpc(left, right), allowed(left, right, WINDOW)
    condition = f"{WINDOW} and sep_kpc > 10"
    result = skyjoin.xmatch(left, right, radius="60kpc", redshift2="redshift", match_if=condition, **options)
    assert brute_force.rows_of(result) == brute_force.rows(
        may_pair & (apart > 10) & (apart <= 60), apart, "nearest"
    )

    dlr = brute_force.separations_arcsec(left, right) / (20 * np.array(right["redshift"]))
    result = skyjoin.xmatch(left, right, semiaxes2="20*redshift:arcsec", match_if=WINDOW, **options)
    assert brute_force.rows_of(result) == brute_force.rows(may_pair & (dlr <= 1), dlr, "nearest")


def with_columns(table, **columns):
    return pa.table(dict(zip(table.schema.names, table.columns, strict=True)) | columns)


def offsets_arcsec(left, right):
    """East and north, in the last axis. The field is small and on the equator, so it is as good as flat."""
    return np.stack([gaps(left, right, "ra"), gaps(left, right, "dec")], axis=-1) * 3600


def with_ellipses(rng, table):
    major = rng.uniform(2, 9, len(table))
    return with_columns(table, a=major, b=major * rng.uniform(0.2, 1), pa=rng.uniform(0, 180, len(table)))


def covariances(table):
    angle = np.radians(table["pa"])
    major = np.array(table["a"]) * np.array([np.sin(angle), np.cos(angle)])
    minor = np.array(table["b"]) * np.array([np.cos(angle), -np.sin(angle)])
    return sum(np.einsum("in,jn->nij", axis, axis) for axis in (major, minor))


def mahalanobis(offsets, covariance):
    return np.sqrt((offsets * np.linalg.solve(covariance, offsets[..., None])[..., 0]).sum(axis=-1))


def within_semiaxes(rng, left, right):
    left = with_ellipses(rng, left)
    dlr = mahalanobis(offsets_arcsec(left, right), covariances(left)[:, None])
    return left, right, {"semiaxes1": "a:arcsec,b:arcsec,pa"}, "dlr", dlr, 1


def within_error_ellipses(rng, left, right):
    left, right = with_ellipses(rng, left), with_ellipses(rng, right)
    sigmas = mahalanobis(offsets_arcsec(left, right), covariances(left)[:, None] + covariances(right))
    return left, right, {"err_ellipse": "a:arcsec,b:arcsec,pa", "sigma": 2}, "sigmas", sigmas, 2


def after_proper_motion(rng, left, right):
    east, north = rng.normal(0, 1000, (2, len(right)))
    right = with_columns(right, east=east, north=north)
    moved_arcsec = np.column_stack([east, north]) * 20 / 1000
    apart = np.linalg.norm(offsets_arcsec(left, right) - moved_arcsec, axis=-1)
    options = {"radius": 12, "pmra2": "east", "pmdec2": "north", "epoch1": 2020, "epoch2": 2000}
    return left, right, options, "sep_arcsec", apart, 12


def at_a_redshift(rng, left, right):
    return (
        left,
        right,
        {"radius": "80kpc", "redshift2": "redshift"},
        "sep_kpc",
        projected_kpc(left, right),
        80,
    )


@pytest.mark.parametrize("case", [within_semiaxes, within_error_ellipses, after_proper_motion, at_a_redshift])
@pytest.mark.parametrize("tuning", ["broadcast", "tiles"], indirect=True)
def test_every_mode_of_each_criterion_on_the_sky(rng, tuning, case):
    left, right, options, score_name, scores, limit = case(rng, rows_of(rng, 80), rows_of(rng, 70))
    for find in ("all", "nearest", "nearest-right", "one-to-one"):
        for match_if in (None, f"{WINDOW} and {score_name} > {limit / 4}"):
            matches = allowed(left, right, match_if) & (scores <= limit)
            if match_if:
                matches &= scores > limit / 4
            assert matches.sum() > 10
            result = skyjoin.xmatch(
                left, right, on="key", match_if=match_if, find=find, how="outer", **options, **tuning
            )
            assert brute_force.rows_of(result) == brute_force.rows(matches, scores, find, how="outer")


@pytest.mark.parametrize("inputs", [("db:a", "db:b"), ("a.parquet", "db:b"), ("db:a", "b.parquet")])
def test_stored_sides_in_three_dimensions(rng, cli, inputs):
    """The tables are stored by their places on the sky, which say nothing of x, y and z."""
    left, right = rows_of(rng, 80), rows_of(rng, 70)
    for name, table in {"a": left, "b": right}.items():
        pq.write_table(table, f"{name}.parquet")
        assert cli("import", name, f"{name}.parquet", "--db", "db").code == 0
    options = {
        "x": "x",
        "y": "y",
        "z": "z",
        "on": "key",
        "match_if": WINDOW,
        "find": "nearest",
        "how": "left",
    }
    result = skyjoin.join(*inputs, db="db", distance=1.5, **options)
    apart = distances(left, right)
    matches = allowed(left, right, WINDOW) & (apart <= 1.5)
    assert brute_force.rows_of(result) == brute_force.rows(matches, apart, "nearest", how="left")


@pytest.mark.slow
def test_spark_runs_a_key_a_window_and_ties(rng, tmp_path):
    left, right = rows_of(rng, 80), rows_of(rng, 70)
    paths = [tmp_path / f"{name}.parquet" for name in ("left", "right", "pairs")]
    pq.write_table(left, paths[0])
    pq.write_table(right, paths[1])
    command = [sys.executable, "-m", "skyjoin", "join", *paths[:2], "-o", paths[2], "--ordered"]
    command += ["--x", "x", "--y", "y", "--z", "z", "--distance", "2", "--find", "nearest", "--ties", "all"]
    command += ["--on", "key", "--match-if", f"{WINDOW} and distance > 0", "--tile-rows", "40"]
    subprocess.run([*command, "-r", "spark", "--master", "local[1]"], check=True)
    apart = distances(left, right)
    apart[~allowed(left, right, WINDOW) | (apart == 0)] = np.inf
    is_nearest = (apart == apart.min(axis=1, keepdims=True)) & (apart <= 2)
    assert is_nearest.sum(axis=1).max() > 1
    assert brute_force.rows_of(pq.read_table(paths[2])) == brute_force.rows(is_nearest, apart)
