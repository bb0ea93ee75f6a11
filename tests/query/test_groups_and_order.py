"""GROUP BY, ORDER BY and LIMIT, beside SQLite."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

import skyjoin
from skyjoin.engine.budget import Budget


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    rng, db, sql = (
        np.random.default_rng(0),
        skyjoin.DB(tmp_path_factory.mktemp("db")),
        sqlite3.connect(":memory:"),
    )
    obj = pd.DataFrame(
        {"obj_id": np.arange(300), "ra": rng.uniform(0, 360, 300), "dec": 0.0, "order": 1, "limit": 2}
    )
    det = pd.DataFrame(
        {"n": np.arange(900), "owner": rng.integers(0, 280, 900), "band": rng.choice(["g", "r", "i"], 900)}
    )
    det["mag"] = np.where(rng.random(900) < 0.1, np.nan, rng.integers(0, 40, 900) / 4)
    for name, frame in (("obj", obj), ("det", det)):
        db.import_table(name, frame, tile_rows=100)
        frame.to_sql(name, sql)
    db.link("obj", "det", on="obj_id=owner")
    return db, sql


LEFT_JOIN = "FROM obj LEFT JOIN det ON obj_id = owner"
QUERIES = {
    "obj_id, count() AS k, mean(mag) AS m FROM obj, det(outer) GROUP BY obj_id ORDER BY k, m DESC LIMIT 60":
        f"obj_id, count(n) AS k, avg(mag) AS m {LEFT_JOIN} GROUP BY obj_id "
        "ORDER BY k, m DESC NULLS LAST, obj_id LIMIT 60",
    "band, min(mag) AS mag, max(mag) - mag, COUNT(*) FROM obj, det(outer) GROUP BY 1 ORDER BY band":
        f"band, min(mag), max(mag) - min(mag), count(n) {LEFT_JOIN} GROUP BY 1 ORDER BY band NULLS LAST",
    "n // 100 AS part, count_distinct(owner) FROM det WHERE part > 2 GROUP BY part ORDER BY sum(mag) DESC":
        "n / 100 AS part, count(DISTINCT owner) FROM det WHERE part > 2 GROUP BY part ORDER BY sum(mag) DESC",
    "n, band FROM det ORDER BY band DESC, mag, n": "n, band FROM det ORDER BY band DESC, mag NULLS LAST, n",
    "n FROM det ORDER BY -mag LIMIT 30": "n FROM det ORDER BY mag DESC NULLS LAST, n LIMIT 30",
    "owner FROM det GROUP BY owner LIMIT 3": "DISTINCT owner FROM det ORDER BY owner LIMIT 3",
    "count(), max(mag) FROM det WHERE n < 0": "count(*), max(mag) FROM det WHERE n < 0",
    "sum(order + limit) FROM obj WHERE limit > 1 LIMIT 5": "900",
    "count() FROM obj LIMIT 0": "1 LIMIT 0",
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("how", ["embedded", "cramped", pytest.param("inline", marks=pytest.mark.slow)])
@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.many_cases
def test_rows_are_those_of_sqlite(both, monkeypatch, query, how):
    db, sql = both
    if how == "cramped":
        monkeypatch.setattr(Budget, "of", lambda *args, **options: Budget(1, 16_000))
    found = db.query(query).fetch(into="polars", runner="inline" if how == "inline" else None).rows()
    assert found == sql.execute(f"SELECT {QUERIES[query]}").fetchall()


def test_limit_alone_bounds_outside_every_cell_and_into(both):
    db, _ = both
    assert len(db.query("FROM det LIMIT 150").fetch()) == 150
    assert db.query("count() AS n FROM obj").fetch("cone(0, 80, 1)").n.tolist() == [0]
    db.query("band, list(n) AS ns FROM det WHERE n < 9 GROUP BY band INTO bands").fetch()
    lists = db.query("FROM bands").fetch().ns
    assert sorted(np.concatenate(lists)) == list(range(9)) and all(list(one) == sorted(one) for one in lists)


def test_columns_are_attributes_also_where_one_is_masked(both):
    rows = both[0].query("obj_id, obj_id // (obj_id - 1) AS gap FROM obj ORDER BY obj_id LIMIT 3").fetch()
    assert rows.obj_id.tolist() == [0, 1, 2] and rows.gap.tolist() == [0, None, 2]
    assert next(both[0].query("FROM obj").iterate()).limit == 2


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("n, count() FROM det", "must be in GROUP BY"),
        ("count() AS k FROM det WHERE k > 1", "WHERE tests rows"),
        ("n FROM det WHERE max(n) > 1", "WHERE tests rows"),
        ("n FROM det GROUP BY count()", "takes no aggregate"),
        ("n FROM det ORDER BY 2", "no column 2"),
        ("n FROM det LIMIT 2.5", "whole number"),
        ("n FROM det LIMIT 2 ORDER BY n", "out of place"),
        ("n FROM det GROUP BY n HAVING n > 1", "no HAVING"),
        ("list(n) AS ns FROM det ORDER BY ns", "cannot compare"),
    ],
)
def test_mistakes_are_named(both, query, message):
    with pytest.raises(skyjoin.UsageError, match=message):
        both[0].query(query)


@pytest.mark.slow
def test_where_is_a_function_too(db):
    query = "sum(where(ra > 0, 1, 0)) as n FROM sdss WHERE (where(ra > 0, 1, 0) > 0)"
    assert db.query(query).fetch()["n"][0] == len(db.query("g FROM sdss WHERE ra > 0").fetch()) > 0
