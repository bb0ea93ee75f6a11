"""GeoParquet output has a covering, a box and the types of its shapes."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from skyjoin.io import parquet
from tests.support.skipping import share_read

SHAPES = ["POINT (1 2)", "LINESTRING Z (3 4 9, -5 6 9)", "", "POLYGON EMPTY", "MULTIPOINT (EMPTY, (7 -8))"]


def description(path, column="geometry"):
    return json.loads(pq.read_metadata(path).metadata[b"geo"])["columns"][column]


def test_each_row_has_its_box_and_the_file_has_the_box_and_types_of_all(cli):
    cli("select", cli.table("in.tsv", "geometry", zip(SHAPES)), "-o", "out.geoparquet")
    boxes = pq.read_table("out.geoparquet")["bbox"].to_pylist()
    assert boxes[2] is None
    found = [list(box.values()) for box in boxes if box]
    np.testing.assert_array_equal(found, shapely.bounds(shapely.from_wkt([one for one in SHAPES if one])))
    described = description("out.geoparquet")
    assert described["bbox"] == [-5, -8, 7, 6]
    assert described["geometry_types"] == ["LineString Z", "MultiPoint", "Point", "Polygon"]
    assert described["covering"] == {"bbox": {corner: ["bbox", corner] for corner in boxes[0]}}


def test_the_covering_is_no_column_when_read_back_and_takes_no_name_from_one(cli):
    cli("select", cli.table("in.tsv", "BBox geometry", [("mine", SHAPES[0])]), "-o", "out.geoparquet")
    cli("select", "out.geoparquet", "-o", "again.parquet")
    assert pq.read_schema("again.parquet").names == ["n", "BBox", "geometry", "geometry_bbox"]
    assert cli("select", "again.parquet").rows == [{"n": "1", "BBox": "mine", "geometry": SHAPES[0]}]


def test_geopandas_and_a_later_join_skip_by_the_covering(cli, monkeypatch):
    geopandas = pytest.importorskip("geopandas")
    monkeypatch.setattr(parquet, "_MOST_ROWS_IN_GROUP", 10)
    points = shapely.to_wkb(shapely.points(np.arange(100), 0), byte_order=0)
    pq.write_table(pa.table({"n": range(100), "geometry": pa.array(points)}), "in.parquet")
    cli("select", "in.parquet", "--geom", "geometry", "-o", "out.geoparquet")
    assert description("out.geoparquet")["bbox"] == [0, 0, 99, 0]
    assert description("out.geoparquet")["geometry_types"] == ["Point"]
    frame = geopandas.read_parquet("out.geoparquet", bbox=(10.5, -1, 12.5, 1))
    assert (list(frame.columns), list(frame["n"])) == (["n", "geometry"], [11, 12])
    done = cli("join", "out.geoparquet", cli.table("one.tsv", "geometry", [["POINT (55 0)"]]))
    assert (done.column("n_1"), share_read(done.err)) == (["55"], 0.1)


def test_nothing_is_claimed_that_the_shapes_do_not_bear_out(cli):
    cli("select", cli.table("m.tsv", "geometry", [["POINT M (1 2 3)"]]), "-o", "m.geoparquet")
    assert description("m.geoparquet")["geometry_types"] == []
    cli("select", "m.tsv", "--where", "n < 0", "-o", "none.geoparquet")
    assert "bbox" not in description("none.geoparquet")

    column = {"encoding": "WKB", "geometry_types": [], "edges": "spherical"}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    arc = shapely.LineString([(-40, 60), (40, 60)])
    pq.write_table(pa.table({"geometry": [arc.wkb]}, metadata={"geo": json.dumps(geo)}), "arc.parquet")
    cli("select", "arc.parquet", "-o", "arc.geoparquet")
    assert description("arc.geoparquet") == column | {"geometry_types": ["LineString"]}
