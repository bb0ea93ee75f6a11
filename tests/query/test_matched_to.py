"""`matchedto` pairs the rows that `xmatch` would, and reads `dmax` as `--radius` is read."""

import warnings

import numpy as np
import pyarrow as pa
import pytest

import skyjoin
from tests.support.surveys import Database

# Barnard's star in Gaia DR3, and where SIMBAD has it for the year 2000.
BARNARD = {"ra": [269.44850252543836], "dec": [4.739420051112412], "pmra": [-801.551], "pmdec": [10362.394]}
IN_2000 = {"ra": [269.45207696], "dec": [4.69336497]}


@pytest.fixture(scope="module")
def stars(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("stars"))
    db.add("gaia", BARNARD | {"ref_epoch": [2016.0]})
    db.add("old", IN_2000 | {"epoch": [2000.0]})
    db.add("undated", IN_2000)
    return db


@pytest.mark.parametrize(("first", "second"), [("gaia", "old"), ("old", "gaia")])
def test_barnards_star_is_found_unless_motions_are_turned_off(stars, first, second):
    query = f"{second}._DIST FROM {first}, {second}(matchedto={first}"
    [(distance_deg,)] = stars.rows(query + ")")
    assert distance_deg * 3600 < 0.1
    assert stars.rows(query + ", nomotion)") == []
    [(distance_deg,)] = stars.rows(query + ", nomotion, dmax=3arcmin)")
    assert distance_deg * 3600 == pytest.approx(166.2, abs=0.2)


@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.slow
def test_fast_stars_are_found_across_cells_as_in_their_files(tmp_path, runner):
    rng, db, tables = np.random.default_rng(2), Database(tmp_path), {}
    for name in "ab":
        columns = {
            "n": np.arange(150),
            "ra": rng.uniform(44.8, 45.2, 150),
            "dec": rng.uniform(-0.2, 0.2, 150),
        }
        columns |= {
            motion: rng.normal(0, 9000, 150) * (rng.random(150) < 0.9) for motion in ("pmra", "pmdec")
        }
        tables[name] = pa.table(columns | {"epoch": rng.uniform(1950, 2020, 150)})
        db.add(name, tables[name], "--tile-rows", 20)
    pairs = skyjoin.xmatch(*tables.values(), radius=60, find="nearest", neighbors=2)
    expected = sorted(zip(pairs["n_1"].to_pylist(), pairs["n_2"].to_pylist(), strict=True))
    found = db.rows("n, b.n FROM a, b(matchedto=a, nmax=2, dmax=60)", runner=runner)
    assert found == expected and len(found) > 20


def test_motions_that_lack_an_epoch_are_a_warning(stars):
    db, query = skyjoin.DB(stars.root), "ra, dec FROM gaia, undated(matchedto=gaia, outer"
    for run in (
        lambda: db.query(query + ")").fetch(),
        lambda: db.query(query + ") INTO copied").fetch(),
        lambda: db.link("gaia", "undated"),
        lambda: skyjoin.xmatch("db:gaia", "db:undated", db=db, radius=1),
    ):
        with pytest.warns(skyjoin.SkyjoinWarning, match="gaia: not moved, since .* epoch of db:undated"):
            run()
    with warnings.catch_warnings(action="error"):
        db.query(query + ", nomotion)").fetch()


def test_dmax_needs_a_unit_on_the_ground_and_is_no_length_on_the_sky(stars, tmp_path):
    # A thousandth of a degree of latitude is 111 m.
    (db := Database(tmp_path)).add("p", {"lon": [8.0] * 3, "lat": [50, 50.004, 50.009]})
    query = "q.lat FROM p, p(matchedto=p, nmax=3, dmax={}) AS q WHERE lat == 50"
    for size in ("500m", '"500m"', "0.5 km", "16arcsec"):
        assert db.rows(query.format(size)) == [(50,), (50.004,)]
    with pytest.raises(skyjoin.UsageError, match="Give dmax=500m for metres"):
        db.rows(query.format(500))
    with pytest.raises(skyjoin.UsageError, match="dmax=5m is a length"):
        stars.rows("ra FROM old, undated(matchedto=old, dmax=5m)")
