"""The rows near some rows are found alike in a stored table and in a HATS catalog."""

import numpy as np
import pytest

import skyjoin
from skyjoin.bounds import cone
from skyjoin.io import workspace
from skyjoin.io.contract import ReadOptions
from skyjoin.store.layout import snapshots
from skyjoin.tables.hats import HatsCatalog
from skyjoin.tables.opening import open_input
from skyjoin.tables.search import Vicinity
from tests.support.surveys import Database
from tiler import healpix

RNG = np.random.default_rng(5)
RA, DEC = RNG.uniform(0, 360, 3000), np.degrees(np.arcsin(RNG.uniform(-1, 1, 3000)))


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("tiled"))
    db.add("t", {"n": np.arange(len(RA)), "ra": RA, "dec": DEC}, "--tile-rows", 100)
    return db


def rows_within(ra, dec, reach_deg):
    ra, dec, all_ra, all_dec = map(np.radians, (ra, dec, RA, DEC))
    cosines = np.sin(dec) * np.sin(all_dec) + np.cos(dec) * np.cos(all_dec) * np.cos(ra - all_ra)
    return set(np.flatnonzero(cosines >= np.cos(np.radians(reach_deg))).tolist())


@pytest.mark.parametrize("is_hats", [False, True])
def test_a_vicinity_holds_all_in_reach_and_spares_other_leaves(db, is_hats):
    ra, dec, reach_deg = np.array([[0.1, 50, 200], [0, 89.5, -30], [3, 6, 0.5]])
    vicinity = Vicinity()
    vicinity.add_rows(healpix.finest_pixels(ra, dec), reach_deg)
    with snapshots.opened(db.root) as snapshot, workspace.opened(None) as space:
        whole = snapshot.source(snapshot.table("t"))
        table = open_input(db.root / "t" if is_hats else whole, vicinity.keys, ReadOptions(), space, False)
        found = [n for rows in vicinity.rows_of(table, ["n"], 1 << 20) for n in rows.batch["n"].to_pylist()]
    expected = set().union(*map(rows_within, ra, dec, reach_deg))
    assert isinstance(table, HatsCatalog) == is_hats and len(table.parts) < len(whole.parts) / 2
    assert len(expected) > 5 and expected <= set(found) and len(set(found)) == len(found) < len(RA) / 2


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_a_region_skips_the_leaves_of_a_hats_catalog(db, runner):
    found = skyjoin.select(db.root / "t", in_=cone(10, 20, "9deg"), runner=runner)
    assert set(found["n"].to_pylist()) == rows_within(10, 20, 9) != set()
