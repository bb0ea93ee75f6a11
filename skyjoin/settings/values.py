"""The types of options' values, and their checks. A check raises ValueError with what the value must be."""

import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from skyjoin.expressions import lists

_WHOLE_SKY_DEG2 = 41_253
MEASURES = ("overlap", "jaccard", "dice", "intersection")


class ValueType(NamedTuple):
    annotation: str
    """What Python may pass, as `help()` shows it."""
    convert: Callable[[Any], Any]
    """Checks a value from either Python or the command line, and gives what the settings hold."""


def text(value: Any) -> str:
    if hasattr(value, "unit") and hasattr(value, "value"):  # An astropy quantity.
        return f"{float(value.value)!r}{value.unit}"
    if hasattr(value, "jyear"):  # An astropy time.
        return repr(float(value.jyear))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def name(value: Any) -> str:
    return str(value).lower().replace("_", "-")


def flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def count(value: Any) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,14}", str(value).strip()):
        raise ValueError("a whole number from 1")
    return operator.index(int(value))


def count_from_zero(value: Any) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", str(value).strip()):
        raise ValueError("a whole number from 0")
    return int(value)


def number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def plain_size(value: Any) -> float:
    if not 0 <= number(value) < math.inf:
        raise ValueError("a number from 0, with no unit")
    return float(value)


def size_bytes(value: Any) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if not match:
        raise ValueError("a size such as 800MB or 4GB")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def pieces(value: Any) -> tuple[str, ...]:
    return lists.pieces(value) if isinstance(value, str) else tuple(map(str, value))


def items(value: Any) -> tuple[str, ...]:
    return lists.names_in(value) if isinstance(value, str) else tuple(map(str, value))


def measures(value: Any) -> tuple[str, ...]:
    if not set(found := tuple(map(name, items(value)))) <= set(MEASURES):
        raise ValueError(f"some of {', '.join(MEASURES)}")
    return found


def system(value: Any) -> str:
    return str(value.to_json() if hasattr(value, "to_json") else value)


def region(value: Any) -> Any:
    """It is checked as it is read."""
    return value


def fills(value: Any) -> tuple[str, ...]:
    return items(str(value) if isinstance(value, int | float) else value)


def suffixes(value: Any) -> tuple[str, ...]:
    if len(items(value)) != 2:
        raise ValueError("two suffixes, such as _1,_2")
    return items(value)


def extent(value: Any) -> tuple[float, ...]:
    edges = tuple(map(number, items(value)))
    if len(edges) != 4 or not all(-math.inf < edges[n] < edges[n + 2] < math.inf for n in (0, 1)):
        raise ValueError("X0,Y0,X1,Y1 with X0 < X1 and Y0 < Y1")
    return edges


def pixels(value: Any) -> tuple[int, ...]:
    if len(items(value)) != 2:
        raise ValueError("two whole numbers, NX,NY")
    return tuple(map(count, items(value)))


def tables(value: Any) -> str:
    return ",".join(map(text, value)) if isinstance(value, list | tuple) else text(value)


def one_of(choices: Sequence[str]) -> ValueType:
    """One of a few words, in any letter case, with `_` or `-`."""

    def convert(value: Any) -> str:
        if name(value) not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return name(value)

    return ValueType(f"Literal[{', '.join(map(repr, choices))}]", convert)


def some(least: int, most: int) -> ValueType:
    """A list of columns, expressions or constants, which in Python may be quantities."""

    def convert(value: Any) -> tuple[str, ...]:
        is_list = (
            isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "shape", None) != ()
        )
        found = tuple(map(text, value)) if is_list else lists.arguments_in(text(value))
        if not least <= len(found) <= most or not all(found):
            raise ValueError(f"{least if least == most else f'{least} to {most}'} values, parted by commas")
        return found

    return ValueType("str | Sequence[str | float | Quantity]", convert)


def probability(value: Any) -> float:
    if not 0 <= number(value) <= 1:
        raise ValueError("a number from 0 to 1")
    return float(value)


def shares(value: Any) -> tuple[float, ...]:
    found = tuple(map(number, fills(value)))
    if not found or not all(0 < share <= 1 for share in found):
        raise ValueError("above 0 and at most 1, or a list of such")
    return found


def square_degrees(value: Any) -> float:
    area = number(value.to_value("deg2") if hasattr(value, "to_value") else value)
    if not 0 < area <= _WHOLE_SKY_DEG2:
        raise ValueError(f"square degrees, above 0 and at most the whole sky's {_WHOLE_SKY_DEG2:,}")
    return area


TEXT = ValueType("str", text)
WORD = ValueType("str", name)
FLAG = ValueType("bool", flag)
PATH = ValueType("str | PathLike", text)
COLUMN = ValueType("str | int", text)
QUANTITY = ValueType("str | float | Quantity", text)
EPOCH = ValueType("str | float | Time", text)
CRS = ValueType("str | int | pyproj.CRS", system)
REGION = ValueType("str | PathLike | MOC | Region", region)
TABLES = ValueType("str | int | Sequence[int]", tables)
COUNT = ValueType("int", count)
COUNT_FROM_ZERO = ValueType("int", count_from_zero)
PLAIN_SIZE = ValueType("float", plain_size)
PROBABILITY = ValueType("float", probability)
SQUARE_DEGREES = ValueType("float | Quantity", square_degrees)
BYTES = ValueType("str | int", size_bytes)
NAMES = ValueType("str | Sequence[str]", items)
EXPRESSIONS = ValueType("str | Sequence[str]", pieces)
MEASURE_NAMES = ValueType("str | Sequence[str]", measures)
SUFFIXES = ValueType("str | Sequence[str]", suffixes)
FILLS = ValueType("str | float | Sequence[str | float]", fills)
SHARES = ValueType("float | Sequence[float]", shares)
EXTENT = ValueType("Sequence[float]", extent)
PIXELS = ValueType("Sequence[int]", pixels)
