"""astropy tables as Arrow tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin.errors import InputError
from skyjoin.io.columns import annotations, plain_types
from skyjoin.io.columns.tags import BROUGHT, EPOCH, ROLE, UNIT, tagged
from skyjoin.io.contract import Loaded

_BATCH_BYTES = 4 << 20


def to_arrow(table: Any) -> pa.Table:
    """Masked values become nulls. A `SkyCoord` becomes `NAME.ra` and `NAME.dec`, and a `Time` ISO text."""
    pairs = [pair for name in table.colnames for pair in _columns(name, table[name])]
    return pa.Table.from_arrays(
        [values for _, values in pairs], schema=pa.schema(field for field, _ in pairs)
    )


def of_coordinates(coordinates: Any) -> pa.Table:
    """A bare `SkyCoord`, as `ra` and `dec` after each position's `index` from 0."""
    from astropy.table import Table

    flat = coordinates.reshape(-1)
    table = with_motions(Table({"index": np.arange(len(flat)), "sky": flat}))
    fields = [field.with_name(field.name.removeprefix("sky.")) for field in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))


def with_motions(table: Any) -> pa.Table:
    """As `to_arrow`, with the proper motions and the epoch of the table's `SkyCoord`, if it has just one."""
    found = to_arrow(table)
    names = [name for name in table.colnames if hasattr(table[name], "representation_component_names")]
    for role, values, key, text in _motions(table[names[0]]) if len(names) == 1 else ():
        field = tagged(tagged(pa.field(f"{names[0]}._{role}", pa.float64()), BROUGHT, role), key, text)
        found = found.append_column(field, to_array(role, values).cast(pa.float64()))
    return found


def _motions(column: Any) -> Iterator[tuple[str, Any, bytes, str | None]]:
    if "s" in column.data.differentials:
        for role, speeds in zip(("pmra", "pmdec"), column.icrs.proper_motion.to("mas/yr"), strict=True):
            yield role, speeds, UNIT, "mas / yr"
    # FK4 has a time of observation whether or not one was given.
    is_default = "obstime" in column.frame.frame_attributes and column.is_frame_attr_default("obstime")
    if column.obstime is not None and not is_default:
        years = column.obstime.jyear
        one_year = repr(float(np.ravel(years)[0])) if np.unique(years).size == 1 else None
        yield "epoch", np.broadcast_to(years, column.shape), EPOCH, one_year


def loaded(table: pa.Table) -> Loaded:
    rows = max(len(table) * _BATCH_BYTES // max(table.nbytes, 1), 1)
    return Loaded(table.schema, table.to_batches(rows))


def to_array(name: str, column: Any) -> pa.Array:
    """A numpy array, masked or not, whose first axis is the rows."""
    mask = getattr(column, "mask", False)
    data = np.asarray(getattr(column, "unmasked", column))
    if data.dtype.names:
        parts = np.ma.array(data, mask=mask)
        return pa.StructArray.from_arrays(
            [to_array(name, parts[key]) for key in data.dtype.names], data.dtype.names
        )
    missing = np.broadcast_to(mask, data.shape)
    if data.dtype.kind == "c":
        data, missing = np.stack([data.real, data.imag], -1), np.stack([missing, missing], -1)
    try:
        values = _flat(name, data.ravel(), missing.ravel())
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise InputError(f"column {name!r} has values that Arrow cannot hold: {error}") from None
    return plain_types.nested(values, len(data), data.shape[1:])


def _columns(name: str, column: Any) -> Iterator[tuple[pa.Field, pa.Array]]:
    description = column.info.description
    if hasattr(column, "representation_component_names"):
        yield from _coordinates(name, column)
    elif hasattr(column, "jd1") and hasattr(column, "isot"):
        column = column.copy()
        column.precision = 9
        values = to_array(name, np.ma.array(np.asarray(column.unmasked.isot, str), mask=column.mask))
        yield (
            annotations.annotated(pa.field(name, values.type), None, description or column.scale.upper()),
            values,
        )
    else:
        column = column.to("s") if hasattr(column, "jd1") else column
        values, meta = to_array(name, column), column.info.meta
        meta = meta if isinstance(meta, Mapping) else {}
        unit = getattr(column, "unit", None)
        ucd, xtype = meta.get("ucd"), meta.get("xtype")
        field = annotations.annotated(pa.field(name, values.type), unit, description, ucd, xtype)
        yield annotations.with_shape_tags(field, meta), values


def _coordinates(name: str, column: Any) -> Iterator[tuple[pa.Field, pa.Array]]:
    """In ICRS, the frame that a match takes positions to be in."""
    spherical = column.icrs.spherical
    for role, angle in (("ra", spherical.lon), ("dec", spherical.lat)):
        values = to_array(name, angle.to("deg"))
        yield tagged(tagged(pa.field(f"{name}.{role}", values.type), UNIT, "deg"), ROLE, role), values
    if spherical.distance.unit.physical_type == "length":
        yield from _columns(f"{name}.distance", spherical.distance)


def _flat(name: str, data: np.ndarray, missing: np.ndarray) -> pa.Array:
    if data.dtype.kind == "O":
        given = data[~missing]
        if len(given) and isinstance(given[0], np.ndarray):
            return _ragged(name, given, missing)
        values = pa.array(data, mask=missing)
        return values.cast(pa.large_string()) if values.type in (pa.null(), pa.string()) else values
    if data.dtype.kind in "SU":
        # Given numpy's own strings, Arrow would end each at its first NUL.
        kind = pa.large_binary() if data.dtype.kind == "S" else pa.large_string()
        return pa.array(data.astype(object), kind, mask=missing).cast(pa.large_string())
    return pa.array(data.astype(data.dtype.newbyteorder("="), copy=False), mask=missing)


def _ragged(name: str, rows: np.ndarray, missing: np.ndarray) -> pa.Array:
    """Rows that are arrays of differing lengths. `rows` leaves out the missing ones."""
    lengths = np.zeros(len(missing), np.int64)
    lengths[~missing] = np.fromiter(map(len, rows), np.int64)
    # An empty array's type and shape are often a mere default.
    parts = list(rows[lengths[~missing] > 0] if lengths.any() else rows)
    values = np.ma.concatenate(parts)  # type: ignore[no-untyped-call]
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return pa.LargeListArray.from_arrays(offsets, to_array(name, values), mask=pa.array(missing))
