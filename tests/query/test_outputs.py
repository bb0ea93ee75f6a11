"""A query has the outputs, and the plan in words, of any other command."""

import subprocess
import sys

import geopandas
import pyarrow as pa
import pytest

import skyjoin
from skyjoin.query import joins
from tests.support.surveys import Database

QUERY = "n, sdss.g FROM galex, sdss(matchedto=galex, dmax=10) WHERE n < 50 and sdss.g > 0 ORDER BY n"


@pytest.mark.slow
def test_a_stream_a_folder_and_a_bucket_get_the_same_rows(db, cli, s3):
    expected = db.query(QUERY).fetch(into="polars").to_dicts()
    assert len(expected) > 5 and pa.table(db.query(QUERY).fetch(into="stream")).to_pylist() == expected
    s3.create_bucket(Bucket="query-results")
    assert cli("query", QUERY, "-o", "s3://query-results/rows", "--format", "parquet").code == 0
    assert db.query(QUERY).fetch(output="rows/") is None
    for place in ("s3://query-results/rows", "rows/"):
        assert skyjoin.select(place).to_pylist() == expected


def test_a_layer_gets_the_first_table_s_points(db, cli, tables):
    assert cli("query", QUERY, "-o", "rows.gpkg").code == 0
    layer = geopandas.read_file("rows.gpkg")
    assert layer.geometry.y.tolist() == tables["galex"]["dec"][layer["n"]].tolist()


def test_a_table_is_filtered_before_its_joins(db, cli, monkeypatch):
    plan = cli("query", QUERY, "--explain").out
    assert "filtered by galex.n before the next join" in plan and "sdss: up to 1 nearest to galex" in plan
    sizes, joined = [], joins.joined
    monkeypatch.setattr(
        joins, "joined", lambda job, member, rows: sizes.append(len(rows)) or joined(job, member, rows)
    )
    db.query(QUERY).fetch()
    assert sum(sizes) == 50


@pytest.mark.parametrize("options", [{"into": "pandas", "output": "a.csv"}, {"format": "csv"}])
def test_keywords_that_disagree_are_refused(db, options):
    with pytest.raises(skyjoin.UsageError, match="output="):
        db.query(QUERY).fetch(**options)


@pytest.mark.parametrize("inner", [".skyjoin/current/manifest.json", "ps1/collection.properties", "ps1/new/"])
def test_no_output_may_lie_among_the_files_of_the_database(db, cli, inner):
    before = {path: path.stat().st_mtime_ns for path in db.root.rglob("*")}
    for command in (("query", "n FROM sdss"), ("select", "db:sdss"), ("footprint", "sdss")):
        refused = cli(*command, "-o", f"{db.root}/{inner}")
        assert refused.code != 0 and "is inside the database" in refused.err
    assert {path: path.stat().st_mtime_ns for path in db.root.rglob("*")} == before


@pytest.mark.slow
def test_spark_runs_a_query_that_writes_a_table(tmp_path):
    (db := Database(tmp_path)).add("a", {"n": [1, 2, 3], "ra": [10.0, 20.0, 30.0], "dec": [0.0, 1.0, 2.0]})
    query = "b.n AS n, ra, dec FROM a, a(matchedto=a) AS b WHERE a.n > 1 INTO t"
    command = [sys.executable, "-m", "skyjoin", "query", query, "--db", db.root]
    subprocess.run([*command, "-r", "spark", "--master", "local[1]"], check=True)
    assert db.rows("n, ra, dec FROM t") == [(2, 20, 1), (3, 30, 2)]
