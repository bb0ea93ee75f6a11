"""An expression gives the rows that a column of its values, worked out by numpy, gives."""

import numpy as np
import pandas as pd
import pytest

import skyjoin
from skyjoin.errors import SkyjoinError, UsageError

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")


@pytest.fixture
def catalogs(rng, tmp_path):
    for name in ("left", "right"):
        ra, dec, a, b = rng.uniform(0.1, 1, (4, 60))
        table = pd.DataFrame({"n": range(60), "ra": ra / 100, "dec": dec / 100, "a": a, "b-x": b})
        table = table.assign(theta=rng.uniform(0, 90, 60), kind=rng.choice(["star", "galaxy"], 60))
        table = table.assign(big=4 * a, small=4 * b, pa=90 - table.theta, half=a / 2)
        table.assign(total=np.where(table.kind == "star", 1, np.hypot(a, b))).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
    return tmp_path / "left.csv", tmp_path / "right.csv"


ERROR = "where(kind == 'star', 1, hypot(a, `b-x`)):arcsec"
ELLIPSE = "4*a:arcsec, 4*`b-x`:arcsec, 90 - theta"


@pytest.mark.parametrize(
    ("option", "expression", "columns"),
    [
        ("err", ERROR, "total:arcsec"),
        ("semiaxes2", ELLIPSE, "big:arcsec,small:arcsec,pa"),
        ("err_radec", f"{ERROR},b-x:arcsec,a/2", "total:arcsec,b-x:arcsec,half"),
    ],
)
def test_matches(catalogs, tuning, option, expression, columns):
    found, expected = (
        skyjoin.xmatch(*catalogs, **{option: text}, columns="n_1,n_2", **tuning)
        for text in (expression, columns)
    )
    assert len(found) > 20
    assert found.equals(expected)


def test_probabilities(catalogs):
    found, expected = (
        skyjoin.associate(*catalogs, radius="5arcsec", err=text)["p_i"].to_numpy()
        for text in (ERROR, "total:arcsec")
    )
    assert found == pytest.approx(expected)


def test_links_and_stored_sides(catalogs, cli):
    for path, name in zip(catalogs, ("one", "two"), strict=True):
        cli("import", name, path, "--db", "db")
    assert cli("link", "one", "two", "--semiaxes2", ELLIPSE, "--find", "all", "--db", "db").code == 0
    linked = cli("query", "SELECT one.n, two.n FROM one, two", "--db", "db")
    stored = cli("xmatch", "db:one", "db:two", "--semiaxes2", ELLIPSE, "--columns", "n_1,n_2", "--db", "db")
    expected = cli("xmatch", *catalogs, "--semiaxes2", "big:arcsec,small:arcsec,pa", "--columns", "n_1,n_2")
    linked, stored, expected = (sorted(done.out.splitlines()[1:]) for done in (linked, stored, expected))
    assert len(expected) > 20
    assert linked == stored == expected


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("4*a", UsageError, r"as in 4\*a:arcsec"),
        ("4*aa:arcsec", UsageError, "no column 'aa'"),
        ("(a > 1):arcsec", UsageError, "no numbers"),
        ("a - 2:arcsec", SkyjoinError, "a - 2 is a negative error"),
        ("2*kind:arcsec", SkyjoinError, "kind '.*' is not a number"),
    ],
)
def test_mistakes(catalogs, text, error, message):
    with pytest.raises(error, match=message):
        skyjoin.xmatch(*catalogs, err=text)


def test_an_srid_in_the_rows_is_the_system_of_a_column_of_shapes():
    """A degree along the equator is 111.3 km, so the first row reaches 11.13 arcseconds."""
    left = pd.DataFrame({"ra": [10.0], "dec": [0.0], "track": ["SRID=4326;LINESTRING (0 0, 1 0)"]})
    right = pd.DataFrame({"ra": [10.0, 10.0], "dec": [11.1 / 3600, 11.2 / 3600], "n": [0, 1]})
    found = skyjoin.xmatch(left, right, semiaxes1="st_length(track) / 1e4:arcsec")
    assert found["n_2"].to_pylist() == [0]
