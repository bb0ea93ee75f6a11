"""A FITS table's columns: where each lies in a row, and how its bytes become values."""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io.columns import plain_types
from skyjoin.io.fits import escapes
from skyjoin.io.fits import header as fits_header
from skyjoin.io.fits.header import ITEM_TYPES

_BINARY_FORM = re.compile(r"(\d*)([PQ]?)([LXABIJKEDCM])(.*)")
_ASCII_FORM = re.compile(r"([AIFED])(\d+)(?:\.(\d+))?")
_DESCRIPTOR_TYPES = {"P": ">u4", "Q": ">i8"}
_SIGN_FLIPS = {("B", -128): "i1", ("I", 1 << 15): "u2", ("J", 1 << 31): "u4", ("K", 1 << 63): "u8"}
"""The values of TZERO that stand for integers of the other signedness."""
_ASTROPY_NULLS = (999_999, 999_999 % (1 << 16))


class Column(NamedTuple):
    name: str
    span: slice
    """Its bytes within a row."""
    code: str
    """The letter of TFORM."""
    scale: float
    zero: float
    null: Any
    shape: tuple[int, ...] = ()
    """Slowest axis first. For text, the last is the width."""
    descriptor: str | None = None
    """For a variable-length array, the numpy type of its count and of its offset in the heap."""
    decimals: int | None = None
    """Set only in an ASCII table: the decimals implied where a number has no point."""
    is_escaped: bool = False
    """Whether its text is percent-encoded."""
    encoding: str | None = None
    """That of any text which is not UTF-8."""


def columns_of(header: Any) -> list[Column]:
    if header.get("ZTABLE"):
        raise InputError("the table is tile-compressed. Unpack it with funpack.")
    columns: list[Column] = []
    is_ascii, offset = header["XTENSION"] == "TABLE", 0
    escaped = fits_header.escaped_columns(header)
    for number, name in enumerate(fits_header.column_names(header), 1):
        form = (_ASCII_FORM if is_ascii else _BINARY_FORM).fullmatch(header[f"TFORM{number}"].strip().upper())
        if form is None:
            raise InputError(f"column {name!r} has the unknown TFORM {header[f'TFORM{number}']!r}.")
        scaling = (
            header.get(f"TSCAL{number}", 1),
            header.get(f"TZERO{number}", 0),
            header.get(f"TNULL{number}"),
        )
        if is_ascii:
            offset = header[f"TBCOL{number}"] - 1
            span = slice(offset, offset + int(form[2]))
            column = Column(name, span, form[1], *scaling, decimals=int(form[3] or 0))
        else:
            column = Column(name, slice(offset, offset), form[3], *scaling)
            column = _sized(column, form, str(header.get(f"TDIM{number}", "")))
        columns.append(column._replace(is_escaped=number in escaped))
        offset = column.span.stop
    needed_bytes = max((column.span.stop for column in columns), default=0)
    if needed_bytes > header["NAXIS1"] or (needed_bytes < header["NAXIS1"] and not is_ascii):
        raise InputError(f"the columns take {needed_bytes} bytes a row, but NAXIS1 is {header['NAXIS1']}.")
    return columns


def type_of(column: Column) -> pa.DataType:
    if column.descriptor:
        return variable_values(column, np.zeros(0, np.uint8), np.zeros(0, np.int64)).type
    return fixed_values(column, np.zeros((0, column.span.stop - column.span.start), np.uint8)).type


def stored_bytes(code: str, count: Any) -> Any:
    """The room that `count` elements take. It may be an array of counts."""
    if code == "X":
        return (count + 7) // 8
    return count * np.dtype(ITEM_TYPES[code]).itemsize * (2 if code in "CM" else 1)


def fixed_values(column: Column, cells: np.ndarray) -> pa.Array:
    """The values of a column that lies in the rows, from its bytes of shape (rows, width)."""
    if column.decimals is not None:
        return _ascii_values(column, cells)
    count = math.prod(column.shape)
    cells = np.ascontiguousarray(cells[:, : stored_bytes(column.code, count)])
    if column.code == "A":
        *shape, width = column.shape
        text = _text(column, cells.reshape(len(cells) * math.prod(shape), width))
        return plain_types.nested(text, len(cells), tuple(shape))
    if column.code == "X":
        values = pa.array(np.unpackbits(cells, axis=1)[:, :count].ravel().view(bool))
    else:
        values = _items(column, cells.ravel())
    return plain_types.nested(values, len(cells), column.shape)


def variable_values(column: Column, data: np.ndarray, counts: np.ndarray) -> pa.Array:
    """The values of a column that lies in the heap, from each row's bytes put end to end."""
    offsets = np.concatenate([[0], np.cumsum(counts)])
    if column.code == "A":
        text = pc.replace_substring_regex(arrays.from_bytes(data, offsets), r"(?s)\x00.*", "")
        return _trimmed(column, text)
    if column.code == "X":
        padding = np.concatenate([[0], np.cumsum(-counts % 8)])[:-1]
        values = pa.array(np.unpackbits(data).view(bool)[np.arange(offsets[-1]) + np.repeat(padding, counts)])
    else:
        values = _items(column, data)
    return pa.LargeListArray.from_arrays(offsets, values)


def _sized(column: Column, form: re.Match[str], dimensions: str) -> Column:
    repeat, start = int(form[1] or 1), column.span.start
    if form[2] and repeat:
        descriptor = _DESCRIPTOR_TYPES[form[2]]
        return column._replace(
            span=slice(start, start + 2 * np.dtype(descriptor).itemsize), descriptor=descriptor
        )
    shape = tuple(int(size) for size in reversed(re.findall(r"\d+", dimensions)))
    if math.prod(shape) > repeat and shape:
        raise InputError(f"column {column.name!r} has TDIM {dimensions}, but only {repeat} elements.")
    if not shape and (repeat != 1 or column.code == "A"):
        shape = (repeat,)
    return column._replace(span=slice(start, start + stored_bytes(column.code, repeat)), shape=shape)


def _items(column: Column, data: np.ndarray) -> pa.Array:
    if column.code == "L":
        return pa.array(data == ord("T"), mask=(data != ord("T")) & (data != ord("F")))
    stored = data.view(ITEM_TYPES[column.code])
    stored = stored.astype(stored.dtype.newbyteorder("="))
    if column.code in "CM":
        pairs = stored.reshape(-1, 2) * column.scale + np.array([column.zero, 0], stored.dtype)
        return plain_types.nested(pa.array(pairs.ravel(), mask=np.isnan(stored)), len(pairs), (2,))
    values = _scaled(column, stored)
    if column.code in "ED":
        return pa.array(values, mask=np.isnan(stored))
    if not isinstance(column.null, int):
        return pa.array(values)
    # TNULL is a stored value, but for unsigned columns astropy gives the value after TZERO.
    limits = np.iinfo(stored.dtype)
    is_astropys = values.dtype.kind == "u" and column.null in _ASTROPY_NULLS
    is_stored = limits.min <= column.null <= limits.max and not is_astropys
    return pa.array(values, mask=(stored if is_stored else values) == column.null)


def _scaled(column: Column, stored: np.ndarray) -> np.ndarray:
    """The values after TSCAL and TZERO. Integers stay integers where doubles could merge them."""
    if column.scale == 1 and column.zero == 0:
        return stored
    if stored.dtype.kind in "iu" and float(column.scale).is_integer() and float(column.zero).is_integer():
        scale, zero = int(column.scale), int(column.zero)
        flipped = _SIGN_FLIPS.get((column.code, zero))
        if flipped and scale == 1 and column.decimals is None:
            return np.asarray(stored.view(flipped) + np.dtype(flipped).type(zero))
        if (scale == 1 or (stored.itemsize == 8 and abs(scale) < 1 << 31)) and abs(zero) < 1 << 64:
            return _scaled_integers(column, stored, scale, zero)
    return stored.astype(np.float64) * column.scale + column.zero


def _scaled_integers(column: Column, stored: np.ndarray, scale: int, zero: int) -> np.ndarray:
    # The type cannot depend on the values, which come a block at a time.
    limits = np.iinfo(np.uint64 if zero >= 1 << 62 else np.int64)
    given = stored[stored != column.null] if isinstance(column.null, int) else stored
    for extreme in (given.min(), given.max()) if len(given) else ():
        value = int(extreme) * scale + zero
        if not limits.min <= value <= limits.max:
            raise InputError(
                f"column {column.name!r} holds {value} after TSCAL and TZERO, which does not fit "
                f"{limits.dtype}. Correct those keywords, or leave the column out with --columns."
            )
    # Arithmetic that wraps round is exact, since the results fit.
    wrapped = stored.astype(np.uint64) * np.uint64(scale % (1 << 64)) + np.uint64(zero % (1 << 64))
    return np.asarray(wrapped.view(limits.dtype))


def _text(column: Column, cells: np.ndarray) -> pa.Array:
    """Text ends at its first NUL."""
    kept = np.logical_and.accumulate(cells != 0, axis=1)
    return _trimmed(
        column, arrays.from_bytes(cells[kept], np.concatenate([[0], np.cumsum(kept.sum(axis=1))]))
    )


def _trimmed(column: Column, text: pa.Array) -> pa.Array:
    try:
        if column.is_escaped:
            text = escapes.decoded(text)
        if column.encoding:
            text = _recoded(text, column.encoding)
        text = pc.ascii_rtrim(text.cast(pa.large_string()), " ")
    except pa.ArrowInvalid:
        raise InputError(
            f"column {column.name!r} has text that is neither ASCII nor UTF-8. Name its encoding, such as "
            "--encoding latin-1."
        ) from None
    return pc.if_else(pc.equal(text, ""), None, text)


def _recoded(text: pa.Array, encoding: str) -> pa.Array:
    """Text that is UTF-8 stays so, since an `--encoding` with no number may be meant for another input."""

    def as_utf8(value: bytes) -> bytes:
        is_utf8 = value.decode(errors="replace").encode() == value
        return value if is_utf8 else value.decode(encoding).encode()

    text = text.cast(pa.large_binary())
    is_wide = pc.invert(pc.string_is_ascii(text.view(pa.large_string())))
    coded = text.filter(is_wide).dictionary_encode()
    distinct = pa.array(map(as_utf8, coded.dictionary.to_pylist()), pa.large_binary())
    return pc.replace_with_mask(text, is_wide, distinct.take(coded.indices))


def _ascii_values(column: Column, cells: np.ndarray) -> pa.Array:
    text = _text(column, cells)
    if column.null is not None:
        text = pc.if_else(pc.equal(pc.ascii_ltrim(text, " "), str(column.null).strip()), None, text)
    if column.code == "A":
        return text
    digits = pc.ascii_ltrim(text, " +")
    if column.code != "I":
        # Fortran writes an exponent with D, or with its sign alone.
        digits = pc.replace_substring_regex(digits, r"([\d.])(?:[Dd]|([+-]))", r"\1E\2")
    try:
        numbers = digits.cast(pa.int64() if column.code == "I" else pa.float64())
    except pa.ArrowInvalid as error:
        raise InputError(f"column {column.name!r}: {error}") from None
    stored = arrays.numbers(numbers.fill_null(0))
    if column.code != "I" and column.decimals:
        stored = np.where(
            arrays.flags(pc.match_substring(digits, ".")), stored, stored / 10.0**column.decimals
        )
    return pa.array(_scaled(column, stored), mask=arrays.flags(pc.is_null(numbers, nan_is_null=True)))
