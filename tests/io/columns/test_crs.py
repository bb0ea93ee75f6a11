import json
import sys

import pyproj
import pytest

import skyjoin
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


def in_radians():
    document = pyproj.CRS("OGC:CRS84").to_json_dict()
    del document["id"]
    for axis in document["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "AngularUnit", "name": "radian", "conversion_factor": 1}
    return json.dumps(document)


@pytest.mark.parametrize(
    ("system", "given", "expected"),
    [
        (in_radians(), (1, 0.5), (57.29577951308232, 28.64788975654116)),
        ("EPSG:4807", (10, 50), (9, 45)),
        ("IAU_2015:49901", (10, 20), (-10, 20)),
        ("EPSG:32632", (500_000, 0), (9, 0)),
        ("+proj=utm +zone=32 +ellps=intl +towgs84=-87,-98,-121 +type=crs", (500_000, 0), (9, 0)),
    ],
)
def test_any_unit_and_direction_becomes_degrees_east(system, given, expected):
    assert crs.is_not_in_degrees(system) and not crs.is_not_in_degrees(crs.in_degrees(system))
    assert crs.conversion(system, crs.in_degrees(system))(*given) == pytest.approx(expected, abs=1e-9)


def test_a_guessed_datum_shift_is_refused_and_others_give_their_accuracy():
    for guessed in ("EPSG:4214", "EPSG:4490", "EPSG:21418"):
        with pytest.raises(skyjoin.UsageError, match="ballpark"):
            crs.conversion(guessed, "EPSG:4326")
    assert crs.describe_conversion("EPSG:27700", "EPSG:4326").endswith("accuracy of 2 m")
    assert crs.describe_conversion("EPSG:32632", "EPSG:4326") == "reprojected from EPSG:32632 to EPSG:4326"


def test_each_body_has_its_own_radius():
    assert crs.radius_m("IAU_2015:49900") == 3_396_190
    assert crs.radius_m("EPSG:4277") == crs.radius_m(None) == 6_371_008.8
