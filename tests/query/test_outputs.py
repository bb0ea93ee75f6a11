"""A query has the outputs, and the plan in words, of any other command."""

import geopandas
import pyarrow as pa
import pytest

import skyjoin
from skyjoin.query import joins

QUERY = "n, sdss.g FROM galex, sdss(matchedto=galex, dmax=10) WHERE n < 50 and sdss.g > 0 ORDER BY n"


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
