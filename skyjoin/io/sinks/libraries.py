"""A result as a table of the library that `into=` names, with nothing lost on the way."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import OutputError, UsageError
from skyjoin.io.columns import annotations, categoricals, geoarrow, held_shapes, keywords, plain_types
from skyjoin.io.columns.held_shapes import HeldShapes
from skyjoin.io.columns.primary_shapes import primary_shapes
from skyjoin.io.columns.tags import (
    CATEGORIES,
    CRS,
    DESCRIPTION,
    GEOMETRY,
    HELD,
    NESTED,
    ROLE,
    UNIT,
    tag,
    tagged,
)

_MOST_COLUMNS_APART = 20


def shapes_to_share(into: object, inputs: Sequence[object]) -> HeldShapes:
    """The inputs' shapely objects, if the result is to have such objects too."""
    has_objects = isinstance(into, str) and into in ("pandas", "geopandas", "astropy")
    return held_shapes.of_inputs(inputs) if has_objects else {}


def converter(
    into: object, held: HeldShapes | None = None, inputs: Sequence[object] = ()
) -> Callable[[pa.Table], Any]:
    """What makes the table that `into` names. A frame gets the categorical types that the `inputs` have."""
    if into is None:
        return _arrow
    known: dict[str, Callable[[pa.Table], Any]] = {
        "pandas": partial(_pandas, held=held or {}, inputs=inputs),
        "geopandas": partial(_geopandas, held=held or {}, inputs=inputs),
        "astropy": partial(_astropy, held=held or {}),
        "polars": _polars,
    }
    if not isinstance(into, str) or into not in known:
        raise UsageError(f"into={into!r:.80} must be one of {', '.join(known)}, stream.")
    if not find_spec(into):
        raise UsageError(f"into={into!r} needs that library: pip install {into}")
    return known[into]


def _arrow(table: pa.Table) -> pa.Table:
    return pa.Table.from_arrays(table.columns, schema=geoarrow.with_declared_shapes(table.schema))


def _shapes(column: pa.Array | pa.ChunkedArray, field: pa.Field, held: HeldShapes) -> np.ndarray:
    """Shapely objects. Rows with the same shape share one, which is safe since it cannot be changed."""
    from skyjoin.io.columns import wkt

    if tag(field, HELD):
        return held_shapes.shared(arrays.whole(column), field, held)
    encoded = arrays.whole(column.dictionary_encode(null_encoding="encode"))
    shapes, faults = wkt.to_geometries(encoded.dictionary)
    if faults:
        raise wkt.unwritable(field, faults)
    return np.asarray(shapes[arrays.numbers(encoded.indices)])


def _pandas(table: pa.Table, held: HeldShapes, inputs: Sequence[object]) -> Any:
    """Whole numbers and flags that have a missing value get pandas's types for that."""
    import pandas as pd

    columns, frame_class = {}, pd.DataFrame
    has_categories = any(tag(field, CATEGORIES) for field in table.schema)
    categorical_types = categoricals.of_inputs(inputs) if has_categories else {}
    for field, column in zip(table.schema, table.columns, strict=True):
        if tag(field, NESTED) and find_spec("nested_pandas"):
            import nested_pandas

            frame_class = nested_pandas.NestedFrame
            columns[field.name] = nested_pandas.from_pyarrow(table.select([field.name]))[field.name]
        elif tag(field, GEOMETRY) and find_spec("geopandas"):
            from geopandas.array import GeometryArray

            columns[field.name] = GeometryArray(_shapes(column, field, held), crs=tag(field, CRS))
        elif tag(field, GEOMETRY):
            columns[field.name] = pd.Series(_shapes(column, field, held))
        elif (dtype := categorical_types.get(tag(field, CATEGORIES) or "")) is not None:
            columns[field.name] = categoricals.restored(arrays.whole(column), dtype)
        elif _fits_numpy(column):
            columns[field.name] = np.require(column.to_numpy(), requirements="W")
        elif np.ma.isMaskedArray(values := plain_types.to_numpy(arrays.whole(column))) and values.ndim == 1:
            kind = pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray
            columns[field.name] = kind(np.ma.getdata(values).copy(), np.ma.getmaskarray(values).copy())
        else:
            columns[field.name] = column.to_pandas(integer_object_nulls=True).copy()
    # Unless it copies them, pandas keeps the columns apart, and warns of that where they come to be many.
    frame = frame_class(columns, copy=len(columns) > _MOST_COLUMNS_APART)
    for name, key in (("units", UNIT), ("crs", CRS)):
        frame.attrs[name] = {field.name: tag(field, key) for field in table.schema if tag(field, key)}
    return frame


def _fits_numpy(column: pa.ChunkedArray) -> bool:
    return bool(
        pa.types.is_floating(column.type) or (pa.types.is_integer(column.type) and not column.null_count)
    )


def _geopandas(table: pa.Table, held: HeldShapes, inputs: Sequence[object]) -> Any:
    import geopandas

    frame, shapes = _pandas(table, held, inputs), primary_shapes(table.schema)
    if shapes is None:
        roles = {tag(field, ROLE): field.name for field in table.schema}
        if not {"ra", "dec"} <= roles.keys():
            raise OutputError("into='geopandas' needs shapes or a position, and the result has neither.")
        frame["geometry"] = geopandas.points_from_xy(frame[roles["ra"]], frame[roles["dec"]])
    found = geopandas.GeoDataFrame(frame, geometry="geometry" if shapes is None else shapes.name, copy=False)
    found.attrs = frame.attrs
    return found


def _astropy(table: pa.Table, held: HeldShapes) -> Any:
    """Not a QTable, whose quantities would turn whole numbers into doubles."""
    from astropy.table import Column, MaskedColumn, Table

    columns = []
    for field, column in zip(table.schema, map(arrays.whole, table.columns), strict=True):
        is_null = arrays.numbers(column.is_null())
        if tag(field, GEOMETRY):
            import shapely

            values = _shapes(column, field, held)
            if tag(field, HELD):
                is_null = shapely.is_missing(values)
        elif arrays.is_text(field.type):
            values = arrays.numbers(column.fill_null("")).astype(str)
        else:
            values = plain_types.to_numpy(column)
        missing = is_null.reshape(-1, *[1] * (values.ndim - 1))
        if is_null.any():
            values = np.ma.MaskedArray(values, np.ma.getmaskarray(values) | missing)
        kind = MaskedColumn if np.ma.isMaskedArray(values) else Column
        meta = annotations.astropy_meta(field) | ({"crs": tag(field, CRS)} if tag(field, CRS) else {})
        columns.append(
            kind(values, field.name, unit=tag(field, UNIT), description=tag(field, DESCRIPTION), meta=meta)
        )
    return Table(columns, copy=False, meta=keywords.keywords_in(table.schema))


def _polars(table: pa.Table) -> Any:
    """Shapes are GeoArrow's WKB, whose type holds the coordinate system. Polars has no place for units."""
    import polars

    from skyjoin.io.columns import wkt

    for place, field in enumerate(table.schema):
        if tag(field, GEOMETRY):
            wkb = wkt.as_wkb(arrays.whole(table.column(place)), field)
            table = table.set_column(place, tagged(field.with_type(wkb.type), GEOMETRY, "wkb"), [wkb])
    return polars.from_arrow(_arrow(table))
