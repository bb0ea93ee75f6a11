import json
import resource
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from skyjoin.errors import OutputError
from skyjoin.io import gis
from skyjoin.io.columns.tags import GEOMETRY
from skyjoin.io.gis import flatgeobuf, geojson, geopackage
from tests.support.typed_files import read, with_tags, write

WRITERS = {"gpkg": geopackage, "fgb": flatgeobuf, "geojson": geojson}


def points(x, **columns):
    table = pa.table({**columns, "geometry": shapely.to_wkb(shapely.points(x, x)).tolist()})
    return with_tags(table, geometry={GEOMETRY: "wkb"})


def layers_of(path):
    return {
        name: pyogrio.read_dataframe(path, layer=name)["n"].tolist() for name, _ in pyogrio.list_layers(path)
    }


@pytest.fixture
def project(cli):
    frame = geopandas.GeoDataFrame({"n": [1]}, geometry=[shapely.Point(1, 1)], crs=4326)
    for layer in ("roads", "project", "project.v2"):
        frame.to_file("project.v2.gpkg", layer=layer)
    cli.file("new.csv", "n,x,y\n7,1,2\n8,3,4\n")
    return Path("project.v2.gpkg")


def test_only_the_results_layer_is_replaced(cli, project):
    assert cli("select", "new.csv", "-o", project).code == 0
    assert layers_of(project) == {"roads": [1], "project": [1], "project.v2": [7, 8]}


def test_a_failed_run_leaves_the_geopackage_as_it_was(cli, project):
    before = project.read_bytes()
    cli("join", cli.file("bad.csv", "n,x,y\n7,1,2\n8,east,4\n"), "new.csv", "-o", project).fails(1, "east")
    assert project.read_bytes() == before


def test_changes_in_a_write_ahead_log_are_never_lost(cli, project):
    with closing(sqlite3.connect(project, isolation_level=None)) as editor:
        editor.execute("PRAGMA journal_mode = WAL")
        editor.execute("CREATE TABLE notes AS SELECT 'kept' AS text")
        # The copies are what a crash of the editor would leave.
        for ending in ("", "-wal"):
            shutil.copy(f"{project}{ending}", f"crashed.gpkg{ending}")
        cli("select", "new.csv", "-o", project).fails(1, "open in another program")
    assert cli("select", "new.csv", "-o", "crashed.gpkg").code == 0
    with closing(sqlite3.connect("crashed.gpkg")) as database:
        assert database.execute("SELECT text FROM notes").fetchall() == [("kept",)]
        assert database.execute("SELECT n FROM crashed").fetchall() == [(7,), (8,)]


@pytest.mark.parametrize("name", ["gpkg_out.gpkg", "(1) a.gpkg"])
def test_a_file_may_have_a_name_that_a_layer_may_not(cli, project, name):
    assert cli("select", "new.csv", "-o", name).code == 0
    assert list(layers_of(name).values()) == [[7, 8]]


@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
@pytest.mark.parametrize("share", [0.3, 0.8, 0.999])
def test_running_out_of_room_is_an_error(suffix, share, tmp_path):
    table = points(np.arange(5000.0))
    size_bytes = write(WRITERS[suffix], table, tmp_path / f"all.{suffix}", 1000).stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size_bytes * share), limits[1]))
    try:
        with pytest.raises(OutputError):
            write(WRITERS[suffix], table, tmp_path / f"out.{suffix}", 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (tmp_path / f"out.{suffix}").exists()


@pytest.mark.parametrize("suffix", WRITERS)
def test_values_are_kept_exactly(suffix, tmp_path):
    whole = datetime(2020, 1, 1, 12)
    columns = {
        "text": ["[1,2]", '{"a": 1}', 'é\\"\n\x01'],
        "double": [0.1 + 0.2, 1e22, None],
        "whole_double": [1.0, 2.0, 3.0],
    }
    times = {"fine": [whole, None, whole.replace(microsecond=123456)]}
    times["old"] = [whole, None, datetime(1960, 1, 1, 0, 0, 59, 999000)]
    table = points([0.1 + 0.2, 1e-20 / 3, 5], **columns, **times, coarse=[whole] * 3)
    found = read(gis, write(WRITERS[suffix], table, tmp_path / f"out.{suffix}"))
    assert found.select(list(columns)).to_pydict() == columns
    assert found["whole_double"].type == pa.float64()
    assert found["geometry"].to_pylist() == table["geometry"].to_pylist()
    for name, values in times.items():
        assert [text and datetime.fromisoformat(text) for text in found[name].to_pylist()] == values
    assert suffix == "geojson" or pa.types.is_timestamp(found["coarse"].type)


def test_geojson_keeps_objects_as_objects_and_text_as_text(cli):
    properties = {"text": "[1,2]", "list": [1, 2], "object": {"a": [1]}}
    feature = {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "Point", "coordinates": [1, 2]},
    }
    assert cli("select", cli.file("in.geojson", json.dumps([feature])), "-o", "out.geojson").code == 0
    assert json.loads(Path("out.geojson").read_text())["features"] == [feature]


def test_geojson_has_null_for_nan_and_refuses_infinity(tmp_path):
    table = points([1.0], value=[np.nan], values=[[1.5, np.nan]])
    (feature,) = json.loads(write(geojson, table, tmp_path / "out.geojson").read_text())["features"]
    assert feature["properties"] == {"value": None, "values": [1.5, None]}
    with pytest.raises(OutputError, match="infinite"):
        write(geojson, points([1.0], value=[np.inf]), tmp_path / "out.geojson")


def test_geojson_with_no_crs_must_be_able_to_be_degrees(cli):
    pq.write_table(pa.table({"x": [500000.0], "y": [4000000.0]}), "utm.parquet")
    cli("select", "utm.parquet", "-o", "out.geojson").fails(1, "cannot be degrees", "--crs")
    assert not Path("out.geojson").exists()
    assert cli("select", "utm.parquet", "--crs", "EPSG:32632", "-o", "out.geojson").code == 0
    assert geopandas.read_file("out.geojson").crs == "EPSG:32632"
