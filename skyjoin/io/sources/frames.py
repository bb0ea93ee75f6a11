"""Tables in memory: from the libraries that users hold them in."""

import sys
import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import InputError, UsageError
from skyjoin.io.columns import annotations, astropy_tables, uniform_types
from skyjoin.io.columns.tags import CRS, GEOMETRY, ROLE, tagged


def to_arrow(value: object, with_index: bool = False) -> pa.Table:
    """An Arrow, pandas, GeoPandas, polars or astropy table, with normal types and the project's tags."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return uniform_types.uniform_batch(_converted(value, with_index))
    except (pa.ArrowException, OverflowError) as error:
        reason = "; ".join(map(str, error.args))
        raise InputError(f"the {type(value).__name__} has values that Arrow cannot hold: {reason}") from None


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
    if isinstance(value, pa.RecordBatch):
        return pa.Table.from_batches([value])
    if isinstance(value, pa.RecordBatchReader):
        return value.read_all()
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
    raise UsageError(
        f"A {type(value).__name__} is not a table. "
        "Give a path, or an Arrow, pandas, GeoPandas, polars or astropy table."
    )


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
            values = pa.array(_wkb(series), pa.large_binary())
            system = series.array.crs
            field = tagged(pa.field(str(name), values.type), GEOMETRY, "wkb")
            field = tagged(field, CRS, system.to_json() if system else None)
            field = tagged(field, ROLE, "geometry" if name == primary else None)
        else:
            values = _pandas_values(name, series)
            field = pa.field(str(name), values.type)
        fields.append(field)
        columns.append(values)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _wkb(series: Any) -> Any:
    import shapely

    return shapely.to_wkb(series.to_numpy(), flavor="iso")


def _pandas_values(name: object, series: Any) -> pa.Array:
    # Frames made from FITS files hold big-endian numbers, which Arrow refuses.
    if isinstance(series.dtype, np.dtype) and not series.dtype.isnative:
        series = series.to_numpy().astype(series.dtype.newbyteorder("="))
    # Arrow would keep only a count of periods.
    if str(series.dtype).startswith("period["):
        series = series.astype(str).where(~series.isna())
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"column {name!r} has values that Arrow cannot hold: {error}") from None
