import json
import sys

import geopandas
import pytest
import shapely

from skyjoin.errors import InputError, UsageError
from skyjoin.io import gis
from skyjoin.io.columns import crs
from skyjoin.io.columns.tags import CRS, GEOMETRY, ROLE, tag
from skyjoin.io.contract import ReadOptions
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
