"""Keys and conditions around ties, a third dimension, radii in kpc and sizes that are expressions."""

import numpy as np
import pyarrow as pa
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
def test_groups(rng, tuning, match_if):
    table = rows_of(rng, 90)
    for options, is_near in (
        ({"z": "z", "distance": 1}, distances(table, table) <= 1),
        ({"radius": "30kpc", "redshift": "redshift"}, projected_kpc(table, table) <= 30),
    ):
        found = skyjoin.group(table, on="key", match_if=match_if, **options, **tuning).to_pylist()
        expected = brute_force.groups(is_near & allowed(table, table, match_if))
        assert [(row["group_id"], row["group_size"]) for row in found] == expected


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
