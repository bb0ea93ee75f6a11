"""Values that the user has said stand for none, such as -999."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.arrays import Spans


def numbers_among(fills: Sequence[str]) -> np.ndarray:
    """Those that a double holds exactly enough to stand for every spelling of them."""
    numbers = []
    for fill in fills:
        try:
            numbers.append(float(fill))
        except ValueError:
            continue
        if fill.lstrip("+-").isdecimal() and abs(numbers[-1]) >= 2**53:
            numbers.pop()
    return np.array(numbers)


def spelled_as(text: Spans, fills: Sequence[str]) -> np.ndarray:
    return arrays.flags(
        pc.is_in(arrays.slices(*text), pa.array([fill.encode() for fill in fills], pa.large_binary()))
    )


def as_nulls(column: pa.Array, fills: Sequence[str]) -> pa.Array:
    if pa.types.is_floating(column.type):
        values = arrays.numbers(column)
        with np.errstate(over="ignore"):
            is_fill = np.isin(values, numbers_among(fills).astype(values.dtype))
    elif pa.types.is_integer(column.type) or arrays.is_text(column.type):
        wholes = [f"{number:.0f}" for number in numbers_among(fills) if number.is_integer()]
        is_fill = spelled_as(Spans.of(column.cast(pa.large_string())), [*fills, *wholes])
    else:
        return column
    return pc.if_else(is_fill, pa.scalar(None, column.type), column) if is_fill.any() else column
