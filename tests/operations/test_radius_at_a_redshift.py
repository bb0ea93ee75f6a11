import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import cosmology

import skyjoin
from skyjoin.criteria.sky.cosmology import Cosmology
from skyjoin.errors import SkyjoinError, UsageError
from tests.support import brute_force

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")


def field(rng, rows, has_redshifts=False):
    """Some rows share a position. Some redshifts are missing, zero or negative, and one is very small."""
    ra, dec = rng.uniform(-0.02, 0.02, (2, rows))
    ra[:6], dec[:6] = ra[0], dec[0]
    table = {"n": np.arange(rows), "ra": ra % 360, "dec": dec + 30}
    if has_redshifts:
        table["z"] = rng.permutation([np.nan, 0, -0.001, 0.04, *rng.uniform(0.1, 3, rows - 4)])
    return pa.table(table)


def distances_kpc(table, model=cosmology.Planck18):
    z = np.array(table["z"])
    return np.where(z > 0, model.angular_diameter_distance(np.where(z > 0, z, 1)).to_value("kpc"), np.nan)


def radians_apart(left, right):
    return np.radians(brute_force.separations_arcsec(left, right) / 3600)


@pytest.mark.parametrize("name", ["Planck18", "WMAP9"])
def test_distances_are_those_of_astropy(name):
    z = np.geomspace(1e-5, 30, 200)
    expected = getattr(cosmology, name).angular_diameter_distance(z).to_value("kpc")
    assert Cosmology.named(name.lower()).angular_diameter_distances_kpc(z) == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.slow
@pytest.mark.parametrize("find", ["all", "nearest", "nearest-right", "one-to-one"])
def test_matches_equal_brute_force(rng, tuning, find):
    left, right = field(rng, 70), field(rng, 60, True)
    apart = radians_apart(left, right) * distances_kpc(right)
    if rng.random() < 0.5:
        left, right, apart = right, left, apart.T
    result = skyjoin.xmatch(left, right, radius="0.08Mpc", redshift="z", find=find, how="outer", **tuning)
    expected = brute_force.rows(apart <= 80, apart, find, how="outer")
    assert brute_force.rows_of(result) == expected
    pairs = tuple(np.transpose([row[:2] for row in expected if None not in row[:2]]))
    assert result["sep_kpc"].drop_null().to_pylist() == pytest.approx(apart[pairs])
    angles = brute_force.separations_arcsec(left, right)[pairs]
    assert result["sep_arcsec"].drop_null().to_pylist() == pytest.approx(angles)


def test_a_table_with_itself_and_its_groups_equal_brute_force(rng, tuning):
    table = field(rng, 90, True)
    distances = distances_kpc(table, cosmology.WMAP9)
    apart = radians_apart(table, table) * distances[:, None]
    matches = (apart <= 50) & ~np.isnan(distances)
    options = {"radius": "50kpc", "redshift": "z", "cosmology": "WMAP9", **tuning}
    found = brute_force.rows_of(skyjoin.xmatch(table, **options))
    assert found == brute_force.rows(matches, apart, is_self=True)
    groups = skyjoin.group(table, **options).to_pylist()
    assert [(row["group_id"], row["group_size"]) for row in groups] == brute_force.groups(matches)


@pytest.mark.slow
def test_stored_tables_and_their_link_follow_an_append(rng, cli):
    events, hosts = field(rng, 50), field(rng, 60, True)
    for name, table in {"events": events, "hosts": hosts[:30], "more": hosts[30:]}.items():
        pq.write_table(table, f"{name}.parquet")
    options = ["--radius", "80kpc", "--redshift", "z", "--find", "nearest"]
    for command in (
        ["import", "events", "events.parquet"],
        ["import", "hosts", "hosts.parquet"],
        ["link", "events", "hosts", *options],
        ["import", "hosts", "more.parquet", "--append"],
    ):
        done = cli(*command, "--db", "db")
        assert done.code == 0, done.err
    apart = radians_apart(events, hosts) * distances_kpc(hosts)
    expected = {f"{i}\t{j}" for i, j, _ in brute_force.rows(apart <= 80, apart, "nearest")}
    linked = cli("query", "SELECT events.n, hosts.n FROM events, hosts", "--db", "db")
    matched = cli("xmatch", "db:events", "db:hosts", *options, "--columns", "n_1,n_2", "--db", "db")
    assert set(linked.out.splitlines()[1:]) == set(matched.out.splitlines()[1:]) == expected
    assert "3 with no positive redshift" in matched.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": "50kpc"}, "needs redshifts"),
        ({"radius": "5arcsec", "redshift1": "z"}, "need a radius in pc"),
        ({"radius": "50kpc", "redshift": "z"}, "only redshift1"),
        ({"radius": "50kpc", "redshift": "zz"}, "no column 'zz'"),
        ({"radius": "50kpc", "redshift1": "z", "err": 1}, "takes no errors"),
        ({"radius": "50kpc", "redshift1": "z", "cosmology": "mine"}, "WMAP9"),
    ],
)
def test_options_with_two_meanings_or_none_are_refused(rng, options, message):
    with pytest.raises(UsageError, match=message):
        skyjoin.xmatch(field(rng, 9, True), field(rng, 9, True), **options)


def test_a_fill_value_is_no_redshift():
    with pytest.raises(SkyjoinError, match="give null"):
        skyjoin.xmatch({"ra": [1.0], "dec": [1.0], "z": [99.0]}, radius="50kpc", redshift="z")
