"""The commands of the benchmark give the official answers of SpatialBench, at a scale of 1."""

import shutil

import pandas as pd
import pytest

from benchmarks import spatialbench
from benchmarks.inputs import SKYJOIN
from benchmarks.measuring import measure
from tests.support.real_data import real, require

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    real("spatialbench")
    require(shutil.which("spatialbench-cli"), "needs spatialbench-cli")
    made = tmp_path_factory.mktemp("spatialbench")
    spatialbench.write_inputs(made, scale=1)
    yield made
    shutil.rmtree(made)


@pytest.mark.parametrize("query", spatialbench.SKYJOIN)
def test_the_answer_is_the_official_one_within_a_gigabyte(folder, tmp_path, query):
    out = tmp_path / "answer.parquet"
    run = measure([SKYJOIN, *spatialbench.arguments(query, folder), "--memory", "1GB", "-q", "-o", out])
    found, official = pd.read_parquet(out), pd.read_csv(real(f"spatialbench/{query}.csv"))
    assert set(official) - set(found) <= {"customer_name"}
    for name in found:
        if found[name].dtype.kind == "M":
            assert list(found[name]) == list(pd.to_datetime(official[name]))
        elif official[name].dtype.kind == "f":
            assert list(found[name].astype(float)) == pytest.approx(list(official[name]), rel=1e-6, abs=1e-9)
        else:
            assert list(found[name]) == list(official[name])
    assert run.peak_bytes < 1e9
