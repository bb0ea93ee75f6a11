import json
import sqlite3
import sys
from contextlib import closing

import geopandas
import pytest
import shapely

from skyjoin.errors import InputError, UsageError
from skyjoin.io import gis
from skyjoin.io.columns import crs
from skyjoin.io.columns.tags import CRS, GEOMETRY, ROLE, tag
from skyjoin.io.contract import ReadOptions
from skyjoin.io.gis import gdal
from tests.support.typed_files import read

SHAPES = [shapely.Point(1, 2), None]


def places():
    return geopandas.GeoDataFrame({"name": ["Zürich", None], "id": [2**53 + 1, 2]}, geometry=SHAPES, crs=3857)


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp"])
def test_values_shapes_and_system_are_read(suffix, tmp_path):
    places().to_file(path := tmp_path / f"places.{suffix}")
    found = read(gis, path)
    field = found.field(-1)
    assert (tag(field, GEOMETRY), tag(field, ROLE)) == ("wkb", "geometry")
    assert crs.same(tag(field, CRS), "EPSG:3857")
    assert list(shapely.from_wkb(found[field.name].to_pylist())) == SHAPES
    assert found.select(["name", "id"]).to_pydict() == {"name": ["Zürich", None], "id": [2**53 + 1, 2]}


def test_layers_are_picked_by_name_or_number(tmp_path):
    places().to_file(path := tmp_path / "map.gpkg", layer="towns")
    places()[:0].to_file(path, layer="villages")
    assert gis.load(path, ReadOptions()).table_names == ("towns", "villages")
    assert [len(read(gis, path, table=table)) for table in (None, "2", "villages")] == [2, 0, 0]
    with pytest.raises(UsageError, match=r"towns.*villages"):
        read(gis, path, table="cities")


def test_a_shapefiles_encoding_can_be_named(tmp_path):
    places().assign(name="Москва").to_file(path := tmp_path / "places.shp", encoding="cp1251")
    path.with_suffix(".cpg").unlink()
    assert read(gis, path, encoding="cp1251")["name"][0].as_py() == "Москва"


@pytest.mark.parametrize(
    ("suffix", "damaged"), [("geojson", "geojson"), ("gpkg", "gpkg"), ("shp", "shp"), ("shp", "dbf")]
)
def test_a_truncated_file_is_an_input_error(suffix, damaged, tmp_path):
    places().iloc[[0] * 50].drop(columns="id").to_file(path := tmp_path / f"places.{suffix}")
    data = path.with_suffix(f".{damaged}").read_bytes()
    path.with_suffix(f".{damaged}").write_bytes(data[: len(data) // 2])
    with pytest.raises(InputError):
        read(gis, path)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    with pytest.raises(UsageError, match=r"skyjoin\[gis\]"):
        read(gis, tmp_path / "places.gpkg")


@pytest.mark.parametrize("first", [1, 10])
def test_a_geopackage_keeps_its_key_and_a_damaged_page_is_an_error(first, tmp_path):
    frame = geopandas.GeoDataFrame({"fid": range(first, first + 5000)}, geometry=SHAPES[:1] * 5000, crs=3857)
    frame.to_file(path := tmp_path / "map.gpkg", SPATIAL_INDEX="NO")
    assert read(gis, path)["fid"].to_pylist() == list(range(first, first + 5000))
    data = path.read_bytes()
    path.write_bytes(data[:-40960] + bytes(4096) + data[-36864:])
    with pytest.raises(InputError, match=r"damaged|malformed"):
        read(gis, path)


@pytest.mark.parametrize("ids", [[7, 9], ["a", "b"], None])
def test_geojson_feature_ids_become_a_column(ids, tmp_path):
    feature = {"type": "Feature", "properties": {"n": 1}, "geometry": None}
    features = [feature | {"id": value} for value in ids] if ids else [feature] * 2
    (path := tmp_path / "map.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    assert read(gis, path).to_pydict() == ({"id": ids} if ids else {}) | {
        "n": [1, 1],
        "geometry": [None, None],
    }


def collection(path, features):
    features = [{"type": "Feature", "properties": {}, "geometry": None} | one for one in features]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("ids", [["way/1", "way/2"], [7, 9], [None, "b"]])
@pytest.mark.parametrize("values", [[5, None], [None, 5], [5, 5], ["x", None], [1.5, None], [True, False]])
def test_feature_ids_and_a_property_called_id_are_both_kept(ids, values, tmp_path):
    features = [
        {"id": one, "properties": {} if value is None else {"id": value}}
        for one, value in zip(ids, values, strict=True)
    ]
    found = read(gis, collection(tmp_path / "map.geojson", features))
    assert found.to_pydict() == {"feature_id": ids, "id": values, "geometry": [None, None]}


def test_ids_are_kept_in_json_that_only_gdal_accepts(tmp_path):
    ids = [f'way "{number}": [NaN,]' for number in range(2000)]
    path = collection(
        tmp_path / "map.geojson", [{"id": one, "properties": {"v": float("nan")}} for one in ids]
    )
    assert read(gis, path)["id"].to_pylist() == ids


def test_integers_beyond_64_bits_stay_distinct(tmp_path):
    cells = [2**70 + 1, 2**70 + 2]
    path = collection(tmp_path / "map.geojson", [{"properties": {"cell": cell}} for cell in cells])
    assert read(gis, path)["cell"].to_pylist() == list(map(str, cells))


TRIANGLE = [[0, 0], [9, 0], [9, 9], [0, 0]]


@pytest.mark.parametrize(
    ("kind", "coordinates"),
    [
        ("Point", ["1.5", "1.5"]),
        ("Point", [1.5]),
        ("Pointy", [1.5, 1.5]),
        ("MultiPoint", [[1, 1], ["1", "2"]]),
        ("Polygon", TRIANGLE),
        ("Polygon", [TRIANGLE, [["2", "1"], ["3", "1"], ["3", "2"], ["2", "1"]]]),
    ],
)
def test_a_geometry_that_is_not_geojson_is_a_malformed_row(cli, kind, coordinates, tmp_path):
    good, bad = {"type": "Point", "coordinates": [1, 1]}, {"type": kind, "coordinates": coordinates}
    collection(tmp_path / "a.geojson", [{"geometry": good}, {"geometry": None}, {"geometry": bad}])
    collection(tmp_path / "b.geojson", [{"geometry": good}])
    cli("join", "a.geojson", "b.geojson").fails(1, "a.geojson, row 3", "not a GeoJSON geometry")
    assert len(cli("join", "a.geojson", "b.geojson", "--rejects", "rejects.tsv").rows) == 1


@pytest.mark.parametrize("srs_id", [0, -1])
def test_an_undefined_srs_declares_nothing(srs_id, tmp_path):
    places().to_file(path := tmp_path / "map.gpkg")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE gpkg_geometry_columns SET srs_id = ?", [srs_id])
        database.execute("UPDATE gpkg_contents SET srs_id = ?", [srs_id])
    assert tag(read(gis, path).field(-1), CRS) is None
    geopandas.read_file(path).to_file(converted := tmp_path / "map.shp")
    assert tag(read(gis, converted).field(-1), CRS) is None


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp", "fgb"])
def test_large_shapes_come_in_small_batches(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(gdal, "_COLUMN_LIMITS_BYTES", (20_000, 50_000))
    monkeypatch.setattr(gis, "_BATCH_BYTES", 20_000)
    lines = [shapely.linestrings(range(count), range(count)) for count in [500] * 20 + [2000] + [500] * 20]
    options = {"SPATIAL_INDEX": "NO"} if suffix == "fgb" else {}
    geopandas.GeoDataFrame(geometry=lines, crs=3857).to_file(path := tmp_path / f"lines.{suffix}", **options)
    batches = list(gis.load(path, ReadOptions()).batches)
    assert max(batch.nbytes for batch in batches) < 51_000
    assert [shapely.from_wkb(wkb) for batch in batches for wkb in batch[-1].to_pylist()] == lines
