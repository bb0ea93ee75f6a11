"""Longitudes and latitudes are found by the names that public data gives them."""

import pyarrow as pa
import pytest

from skyjoin import UsageError
from skyjoin.io.columns import names


def found_in(header):
    schema = pa.schema([(name, pa.float64()) for name in header.split(",")])
    return tuple(names.usual(role, schema, "--x", "table") for role in ("lon", "lat"))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("stop_id,stop_lat,stop_lon", ("stop_lon", "stop_lat")),
        ("pickup_longitude,pickup_latitude,name_long", ("pickup_longitude", "pickup_latitude")),
        (
            "decimalLatitude,decimalLongitude,verbatimLatitude,verbatimLongitude",
            ("decimalLongitude", "decimalLatitude"),
        ),
        ("decimallatitude,decimallongitude", ("decimallongitude", "decimallatitude")),
        ("LAT_DD,LONG_DD,lat_err,long_err", ("LONG_DD", "LAT_DD")),
        ("Start Lng,Start Lat", ("Start Lng", "Start Lat")),
        ("lon,lat,home_lon,home_lat", ("lon", "lat")),
        ("road_long,colon,flat,gal_lon,gal_lat", (None, None)),
    ],
)
def test_a_longitude_is_found_with_its_latitude(header, expected):
    assert found_in(header) == expected


def test_two_places_in_a_row_are_refused():
    with pytest.raises(UsageError, match="pickup_lon, dropoff_lon"):
        found_in("pickup_lon,pickup_lat,dropoff_lon,dropoff_lat")
