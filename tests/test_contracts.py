"""One registry entry is all that the rest of skyjoin needs to hear of something new."""

import numpy as np
import pyarrow.csv
import pytest

import skyjoin
from skyjoin import commands
from skyjoin.criteria import registry as criteria
from skyjoin.engine.progress import Progress
from skyjoin.io import registry as formats
from skyjoin.io.contract import Format
from skyjoin.operations.registry import OPERATIONS, OperationEntry
from skyjoin.runners.registry import RUNNERS, RunnerKind
from skyjoin.settings import Settings
from tests.support import brute_force, extensions
from tests.support.runs import INFRARED, OPTICAL, SKY, assert_same_rows

MODULE = extensions.__name__


@pytest.mark.parametrize("find", ["all", "nearest", "one-to-one"])
@pytest.mark.parametrize("how", [{}, {"tile_rows": 60, "runner": "inline"}])
@pytest.mark.many_cases
def test_a_criterion_brings_its_own_score_and_columns(monkeypatch, find, how):
    monkeypatch.setattr(criteria, "ON_SKY", [f"{MODULE}:NearestInDec"])
    left, right = (
        pyarrow.csv.read_csv(path)[:300].append_column("n", [range(300)]) for path in (OPTICAL, INFRARED)
    )
    result = skyjoin.xmatch(left, right, radius=60, find=find, how="outer", **how)
    close = brute_force.separations_arcsec(left, right) <= 60
    off_dec = np.abs(np.array(left["dec"])[:, None] - np.array(right["dec"]))
    assert brute_force.rows_of(result) == brute_force.rows(close, off_dec, find, how="outer")
    pairs = result.filter(result["off_dec"].is_valid()).to_pandas()
    assert len(pairs) > 100 and (pairs["off_ra"] == pairs["ra_2"] - pairs["ra_1"]).all()


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_an_operation_brings_its_own_stages(monkeypatch, runner):
    monkeypatch.setitem(OPERATIONS, "count", OperationEntry(f"{MODULE}:Count", ("table",), "Count rows."))
    table, summary = commands.execute(Settings("count", runner=runner), [OPTICAL], Progress(), prints=False)
    assert table.to_pylist() == [{"rows": 2000}] and "counted" in summary.text


def test_a_format_is_found_by_its_suffix(cli, monkeypatch):
    monkeypatch.setitem(formats.FORMATS, "npy", Format("npy", (".npy",), "whole", MODULE))
    np.save("stars.npy", [[10.0, 0.0], [10.0001, 0.0], [20.0, 0.0]])
    assert sorted(cli("xmatch", "stars.npy", "--radius", 1).column("ra_1")) == ["10", "10.0001"]


def test_a_runner_is_offered_and_used(cli, monkeypatch):
    monkeypatch.setitem(RUNNERS, "backwards", RunnerKind(f"{MODULE}:Backwards"))
    assert "spark|backwards" in cli("xmatch", "--help").out
    assert_same_rows(cli, SKY, "-r", "backwards", "--tile-rows", 500)
    assert extensions.Backwards.runs == [("tile", "join", "dedup")]
