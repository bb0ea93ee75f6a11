import sys

import pyproj
import pytest

from skyjoin.io.columns import crs

MERCATOR = pyproj.CRS(3857)


@pytest.mark.parametrize("has_pyproj", [True, False])
def test_systems_are_compared_by_their_codes(has_pyproj, monkeypatch):
    degrees = pyproj.CRS(4326).to_json()
    if not has_pyproj:
        monkeypatch.setitem(sys.modules, "pyproj", None)
    assert crs.same(degrees, "OGC:CRS84")
    assert crs.same(MERCATOR.to_json(), "epsg:3857")
    assert not crs.same(degrees, "EPSG:3857")
    assert not crs.same("MINE:1", "MINE:2")


def test_a_system_with_no_code_is_compared_by_its_definition():
    unnamed = pyproj.CRS(
        {key: value for key, value in MERCATOR.to_json_dict().items() if key != "id"}
    ).to_json()
    assert crs.same(unnamed, "EPSG:3857")
    assert (crs.name(unnamed), crs.name(MERCATOR.to_json())) == ("'WGS 84 / Pseudo-Mercator'", "EPSG:3857")
