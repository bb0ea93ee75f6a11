import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable
from astropy.time import Time

from skyjoin.errors import InputError, UsageError
from skyjoin.io.columns import crs
from skyjoin.io.columns.tags import CRS, GEOMETRY, ROLE, UNIT, tag
from skyjoin.io.sinks.libraries import converter
from skyjoin.io.sources.frames import load, to_arrow

VALUES = {"id": [2**62 + 1, None], "name": ["a", "b"]}
TABLE = pa.table(VALUES)


@pytest.mark.parametrize(
    "value",
    [
        TABLE,
        TABLE.to_batches()[0],
        TABLE.to_reader(),
        pl.DataFrame(VALUES).with_columns(pl.col("name").cast(pl.Categorical)),
        pl.LazyFrame(VALUES),
        pd.DataFrame(
            {"id": pd.array(VALUES["id"], "Int64"), "name": pd.Categorical(["a", "b"])}, index=[7, 3]
        ),
        pd.DataFrame({"name": ["a", "b"]}, index=pd.Index(VALUES["id"], "Int64", name="id")),
        QTable({"id": MaskedColumn([2**62 + 1, 0], mask=[False, True], dtype=">i8"), "name": [b"a", b"b"]}),
    ],
    ids=lambda value: type(value).__module__,
)
def test_each_librarys_table_gives_the_same_plain_columns(value):
    loaded = load(value, with_index=False)
    table = pa.Table.from_batches(loaded.batches, loaded.schema)
    assert table.to_pydict() == VALUES
    assert table.field("name").type in (pa.string(), pa.large_string())


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array(["a", None], pa.string_view()), pa.large_string()),
        (pa.array(["a", None], pa.string_view()).dictionary_encode(), pa.large_string()),
        (pa.array([["a"], None], pa.list_(pa.dictionary(pa.int8(), pa.string()))), pa.list_(pa.string())),
        (pa.array([[1], None, [2, 3]], pa.list_view(pa.int64())), pa.large_list(pa.int64())),
        (
            pa.array([{"a": b"x"}], pa.struct([("a", pa.binary_view())])),
            pa.struct([("a", pa.large_binary())]),
        ),
        (pa.RunEndEncodedArray.from_arrays([2], [1.5]), pa.float64()),
        (pa.array(["{}"], pa.json_()), pa.string()),
    ],
)
def test_encodings_are_undone(column, expected):
    found = to_arrow(pa.table({"a": column}))["a"]
    assert (found.type, found.to_pylist()) == (expected, column.to_pylist())


def test_astropy_units_coordinates_and_times_become_columns():
    pole = SkyCoord(l=[0, 0], b=[90, 90], unit="deg", frame="galactic")
    motion = MaskedColumn([1.0, 2.0], mask=[True, False], unit="mas/yr")
    times = Time(["2020-01-02T03:04:05.123456"] * 2)
    table = to_arrow(QTable({"at": pole, "pm": motion, "t": times, "flux": np.ones((2, 3)) * units.Jy}))
    assert table.to_pylist()[0] == {
        "at.ra": pytest.approx(192.85948, abs=1e-4),
        "at.dec": pytest.approx(27.12825, abs=1e-4),
        "pm": None,
        "t": "2020-01-02T03:04:05.123456000",
        "flux": [1, 1, 1],
    }
    assert [tag(field, UNIT) for field in table.schema] == ["deg", "deg", "mas / yr", None, "Jy"]
    assert [tag(field, ROLE) for field in table.schema][:2] == ["ra", "dec"]


def test_geopandas_shapes_go_in_and_come_back():
    frame = geopandas.GeoDataFrame({"n": [1, 2]}, geometry=[shapely.Point(1, 2), None], crs=3857)
    table = to_arrow(frame)
    assert (tag(table.field(1), GEOMETRY), tag(table.field(1), ROLE)) == ("wkb", "geometry")
    back = geopandas.GeoDataFrame.from_arrow(converter(None)(table))
    assert back.equals(frame) and back.crs == frame.crs
    for again in (converter(None)(table), pa.table(frame.to_arrow(geometry_encoding="geoarrow"))):
        assert to_arrow(again).equals(table)
        assert crs.name(tag(to_arrow(again).field(1), CRS)) == "EPSG:3857"


def test_what_is_no_table_or_has_mixed_values_is_refused():
    with pytest.raises(UsageError, match="A list is not a table"):
        to_arrow([1, 2])
    with pytest.raises(InputError, match="column 'a'"):
        to_arrow(pd.DataFrame({"a": [1, "x"]}))
