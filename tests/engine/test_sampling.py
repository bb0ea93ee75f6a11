"""How much of a typed table the planner decodes, and whether its tiles come out even."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import skyjoin
from skyjoin.engine.planning import sampling

ROWS, GROUP_ROWS = 200_000, 25_000


def ordered_within_groups(ra, dec):
    return np.lexsort((dec, np.arange(ROWS) // GROUP_ROWS))


def a_field_to_each_group(ra, dec):
    return np.argsort(np.argsort(np.argsort(ra)) // GROUP_ROWS, kind="stable")


def the_same_fields_in_each_group(ra, dec):
    return np.lexsort((ra // 30, np.arange(ROWS) // GROUP_ROWS))


@pytest.mark.parametrize(
    "order", [None, ordered_within_groups, a_field_to_each_group, the_same_fields_in_each_group]
)
@pytest.mark.many_cases
def test_only_a_table_in_no_order_is_sampled_by_its_first_rows(tmp_path, monkeypatch, order):
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(0, 360, ROWS), rng.normal(0, 10, ROWS)
    table = pa.table({"ra": ra, "dec": dec}).take(order(ra, dec) if order else np.arange(ROWS))
    pyarrow.parquet.write_table(table, path := tmp_path / "stars.parquet", row_group_size=GROUP_ROWS)
    found, samples = [], sampling.samples
    monkeypatch.setattr(sampling, "_LEAST_HEAD_ROWS", 8000)
    monkeypatch.setattr(sampling, "samples", lambda *given: found.extend(samples(*given)) or found)
    skyjoin.xmatch(path, radius=0.01, tile_rows=100_000, workers=1)
    rows = found[0]
    assert (len(rows) == 8000) == (order is None)
    assert rows["stands_for"].sum() == pytest.approx(ROWS)
    assert np.percentile(rows["dec"], [10, 50, 90]) == pytest.approx(
        np.percentile(dec, [10, 50, 90]), abs=0.7
    )
