"""Tables in memory: from the libraries that users hold them in."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import InputError, UsageError
from skyjoin.io.columns import annotations, astropy_tables, categoricals, keywords, uniform_types
from skyjoin.io.columns.tags import CATEGORIES, CRS, GEOMETRY, NESTED, ROLE, tagged
from skyjoin.io.contract import Loaded


def load(value: Any, with_index: bool) -> Loaded:
    """Any table in memory. A stream is read a batch at a time, and so need not fit."""
    if not _is_read_by_batches(value):
        table = to_arrow(value, with_index)
        meta = value.meta if _is_instance(value, "astropy.table", "Table") else {}
        return Loaded(table.schema, table.to_batches(), keywords=keywords.of_header(meta.items()))
    with _conversion_errors(value):
        is_reader = isinstance(value, pa.RecordBatchReader)
        reader = value if is_reader else pa.RecordBatchReader.from_stream(value)
        return Loaded(uniform_types.uniform_schema(reader.schema), _batches_of(reader, value))


def is_stream(value: object) -> bool:
    """Whether its batches are made as they are read, perhaps each in the memory of the one before."""
    return _is_read_by_batches(value) and not isinstance(value, pa.Table | pa.RecordBatch)


def _is_read_by_batches(value: object) -> bool:
    frames = (("pandas", "DataFrame"), ("geopandas", "GeoSeries"), ("polars", "DataFrame"))
    return hasattr(value, "__arrow_c_stream__") and not any(_is_instance(value, *kind) for kind in frames)


def _batches_of(reader: pa.RecordBatchReader, value: object) -> Iterator[pa.RecordBatch]:
    with _conversion_errors(value):
        for batch in reader:
            # A batch need not have the tags of its stream's schema.
            yield uniform_types.uniform_batch(pa.RecordBatch.from_arrays(batch.columns, schema=reader.schema))


def to_arrow(value: object, with_index: bool = False) -> pa.Table:
    """A table of any of the libraries that skyjoin knows, with normal types and the project's tags."""
    with _conversion_errors(value), warnings.catch_warnings(action="ignore"):
        return uniform_types.uniform_batch(_converted(value, with_index))


@contextmanager
def _conversion_errors(value: object) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OverflowError) as error:
        reason = "; ".join(map(str, error.args))
        raise InputError(f"the {type(value).__name__} cannot be read as an Arrow table: {reason}") from None


def area_deg2(value: Any) -> float | None:
    return annotations.sky_area_deg2(value.meta) if _is_instance(value, "astropy.table", "Table") else None


def _converted(value: Any, with_index: bool) -> pa.Table:
    if _is_instance(value, "shapely", "Geometry"):
        field = tagged(pa.field("geometry", pa.large_binary()), GEOMETRY, "wkb")
        return pa.table([[value.wkb]], pa.schema([field]))
    if _is_instance(value, "geopandas", "GeoSeries"):
        value = value.to_frame("geometry")
    if isinstance(value, pa.Table):
        return value
    if _is_instance(value, "pandas", "DataFrame"):
        table = _from_pandas(value)
        return _with_index(table, _index_values(value.index)) if with_index else table
    if _is_instance(value, "polars", "DataFrame"):
        return value.to_arrow()
    if _is_instance(value, "polars", "LazyFrame"):
        return value.collect().to_arrow()
    if _is_instance(value, "astropy.table", "Table"):
        return astropy_tables.with_motions(value)
    if _is_instance(value, "astropy.coordinates", "SkyCoord"):
        table = astropy_tables.of_coordinates(value)
        return _with_index(table, arrays.whole(table["index"])) if with_index else table
    if isinstance(value, np.ndarray) and value.dtype.names:
        return _from_records(value)
    if isinstance(value, Mapping) and value:
        return _from_columns(value)
    raise UsageError(
        f"A {type(value).__name__} is not a table. Give a path, an Arrow, pandas, GeoPandas, polars or "
        "astropy table, a structured array or a dict of arrays."
    )


def _from_records(records: np.ndarray) -> pa.Table:
    """A structured array. One from a FITS file also has units, scales and values that stand for none."""
    from astropy.io import fits
    from astropy.table import Table

    if isinstance(records, fits.FITS_rec):
        return astropy_tables.with_motions(Table.read(fits.BinTableHDU(records)))
    return astropy_tables.with_motions(Table(np.atleast_1d(records), copy=False))


def _from_columns(columns: Mapping[Any, Any]) -> pa.Table:
    fields, values = [], []
    for name, column in columns.items():
        if np.isscalar(column) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) == 0:
            raise UsageError(f"Column {name!r} of the dict is one value, and not an array.")
        table = _from_column(str(name), column)
        fields += table.schema
        values += table.columns
    if len({len(column) for column in values}) > 1:
        lengths = ", ".join(f"{name} has {len(column):,}" for name, column in columns.items())
        raise UsageError(f"The dict's columns must have one length: {lengths}.")
    return pa.Table.from_arrays(values, schema=pa.schema(fields))


def _from_column(name: str, column: Any) -> pa.Table:
    if _is_instance(column, "pandas", "Series"):
        return _from_pandas(column.to_frame(name).reset_index(drop=True))
    if isinstance(column, np.ndarray):
        from astropy.table import Table

        # astropy knows its own units and masks, and numpy's byte orders and arrays of arrays.
        return astropy_tables.with_motions(Table({name: column}, copy=False))
    return pa.table({name: column})


def _is_instance(value: object, module: str, name: str) -> bool:
    """A value cannot belong to a library that nobody has imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _with_index(table: pa.Table, index: pa.Array) -> pa.Table:
    """One that is named `index` is among the columns already."""
    if "index" in table.column_names:
        if not table["index"].equals(pa.chunked_array([index])):
            return table
        table = table.drop_columns("index")
    return table.add_column(0, tagged(pa.field("index", index.type), ROLE, "index"), [index])


def _index_values(index: Any) -> pa.Array:
    levels = [arrays.whole(_pandas_values("index", index.get_level_values(n))) for n in range(index.nlevels)]
    names = [str(place if name is None else name) for place, name in enumerate(index.names)]
    return levels[0] if len(levels) == 1 else pa.StructArray.from_arrays(levels, names)


def _from_pandas(frame: Any) -> pa.Table:
    primary = (
        getattr(frame, "active_geometry_name", None)
        if _is_instance(frame, "geopandas", "GeoDataFrame")
        else None
    )
    levels = [level for level, name in enumerate(frame.index.names) if name is not None and name not in frame]
    named = [(frame.index.names[level], frame.index.get_level_values(level)) for level in levels]
    fields, columns = [], []
    for name, series in [*named, *frame.items()]:
        if series.dtype.name == "geometry":
            values = _wkb(np.asarray(series.array))
            system = series.array.crs
            field = tagged(pa.field(str(name), values.type), GEOMETRY, "wkb")
            field = tagged(field, CRS, system.to_json() if system else None)
            field = tagged(field, ROLE, "geometry" if name == primary else None)
        else:
            values = _pandas_values(name, series)
            field = _tagged_with_dtype(pa.field(str(name), values.type), series.dtype)
        fields.append(field)
        columns.append(values)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _tagged_with_dtype(field: pa.Field, dtype: Any) -> pa.Field:
    """Mark the types of pandas that do not travel, so that a result can have them again."""
    if categoricals.is_categorical(dtype):
        return tagged(field, CATEGORIES, categoricals.key_of(dtype))
    return tagged(field, NESTED, "nest") if _is_instance(dtype, "nested_pandas", "NestedDtype") else field


def _wkb(shapes: np.ndarray) -> pa.Array:
    import shapely

    from skyjoin.io.columns import wkt

    # GEOS takes ten times as long to write a point as to give its coordinates.
    are_points = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
    if are_points.all() and (shapely.get_coordinate_dimension(shapes) == 2).all():
        x, y = shapely.get_coordinates(shapes).T
        points = wkt.of_points(x, y)
        if len(points) == len(shapes) and not points.null_count:
            return points
    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.large_binary())


def _pandas_values(name: object, series: Any) -> pa.Array:
    # Frames made from FITS files hold big-endian numbers, which Arrow refuses.
    if isinstance(series.dtype, np.dtype) and not series.dtype.isnative:
        series = series.to_numpy().astype(series.dtype.newbyteorder("="))
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        # Arrow spends longer on looking at a Series than on reading a short one.
        series = np.asarray(series)
    # Arrow would keep only a count of periods.
    elif str(series.dtype).startswith("period["):
        series = series.astype(str).where(~series.isna())
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"column {name!r} has values that Arrow cannot hold: {error}") from None
