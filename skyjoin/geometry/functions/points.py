"""`st_point(x, y)`: points from two numbers, and the coordinate system that they are in."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from skyjoin.expressions.arithmetic import numeric
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.expressions.values import OperandError, Value, missing
from skyjoin.geometry.functions import parsing
from skyjoin.geometry.functions.column import ShapeColumn
from skyjoin.geometry.functions.reading import ShapeReading, Surface
from skyjoin.io.columns import wkt


def of_call(call: Node, reading: ShapeReading, value_of: Callable[[Node], Value], rows: int) -> ShapeColumn:
    """The call's points, on the surface of `reading`. A point is missing where either number is."""
    if len(call.operands) not in (2, 3):
        raise ExpressionError("st_point takes x and y, and then perhaps an EPSG code.", call.position)
    x, y = (_coordinates(operand, value_of(operand), rows) for operand in call.operands[:2])
    if not reading.holds_shapes:
        raise ExpressionError(
            "st_point needs the CRS of these numbers, which are not the x and then the y of an input's "
            "position. End the call with an EPSG code, as in st_point(lon, lat, 4326), or with 0 for no CRS.",
            call.position,
        )
    wkb = wkt.of_points(x, y).cast(pa.large_binary())
    return parsing.moved_to(ShapeColumn(wkb, np.arange(rows), Surface(reading.own_crs)), reading.surface)


def _coordinates(operand: Node, value: Value, rows: int) -> np.ndarray:
    try:
        numbers = np.asarray(numeric(value), np.float64)
    except OperandError as error:
        name = str(operand.value) if operand.kind == "name" else None
        raise ExpressionError(error.message(name), operand.position) from None
    except (TypeError, OverflowError):
        raise ExpressionError("st_point takes numbers.", operand.position) from None
    return np.broadcast_to(np.where(missing(value), np.nan, numbers), rows)
