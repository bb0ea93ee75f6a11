"""Whether a condition can hold for any row of a group, given each column's least and greatest value there.

It knows comparisons of a column with a constant, `in`, `and` and `or`. Anything else may always hold.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import SkyjoinError
from skyjoin.expressions import comparisons, members, times
from skyjoin.expressions.syntax import Node
from skyjoin.expressions.values import OperandError, Value, text_column
from skyjoin.io.statistics import Statistics

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def may_hold(condition: Node, fields: Mapping[str, str], statistics: Statistics) -> np.ndarray:
    """False for each group in which the condition is true of no row.

    `fields` gives the column of the statistics for each of the condition's names that has one.
    """
    operands = condition.operands
    if condition.kind == "comparison":
        verdicts = []
        for symbol, (first, second) in zip(str(condition.value).split(), pairwise(operands), strict=True):
            verdicts.append(_may_compare(first, symbol, second, fields, statistics))
            verdicts.append(_may_compare(second, _MIRRORED[symbol], first, fields, statistics))
        return np.asarray(np.all(verdicts, axis=0))
    if condition.kind == "operator" and condition.value in ("and", "&"):
        return np.asarray(np.all([may_hold(operand, fields, statistics) for operand in operands], axis=0))
    if condition.kind == "operator" and condition.value in ("or", "|"):
        return np.asarray(np.any([may_hold(operand, fields, statistics) for operand in operands], axis=0))
    if condition.kind == "operator" and condition.value == "in" and len(operands) > 1:
        verdicts = [_may_compare(operands[0], "==", choice, fields, statistics) for choice in operands[1:]]
        return np.asarray(np.any(verdicts, axis=0))
    return np.ones(len(statistics), bool)


def _may_compare(
    column: Node, symbol: str, other: Node, fields: Mapping[str, str], statistics: Statistics
) -> np.ndarray:
    """The extremes go through the same comparison as the rows would, so that both round alike."""
    unknown = np.ones(len(statistics), bool)
    found = _column_named(str(column.value), fields, statistics.schema) if column.kind == "name" else None
    if found is None or symbol == "!=":
        return unknown
    path, kind = found
    try:
        constant = _value_of(other)
        if arrays.is_text(kind):
            if symbol != "==" or not _equals_only_itself(constant):
                return unknown
            least, greatest = statistics.extremes(path, pa.large_binary())
            text = pa.scalar(str(constant).encode(), pa.large_binary())
            return _unless_false(pc.and_(pc.less_equal(least, text), pc.greater_equal(greatest, text)))
        least, greatest = statistics.extremes(path, kind)
        if symbol == "==":
            below = _unless_false(comparisons.compare("less_equal", least, constant))
            return np.asarray(below & _unless_false(comparisons.compare("greater_equal", greatest, constant)))
        extreme = least if symbol in ("<", "<=") else greatest
        return _unless_false(comparisons.compare(comparisons.NAMES[symbol], extreme, constant))
    except (SkyjoinError, OperandError, TypeError, ValueError, OverflowError, pa.ArrowException):
        # It is no constant, or the rows themselves will show what is wrong.
        return unknown


def _column_named(name: str, fields: Mapping[str, str], schema: pa.Schema) -> tuple[str, pa.DataType] | None:
    """The path and type of a column or a struct's member, if statistics order its values as conditions do."""
    owner = name if name in fields else members.owner_of(name, fields)
    if owner is None or fields[owner] not in schema.names:
        return None
    path, kind = fields[owner] + name[len(owner) :], schema.field(fields[owner]).type
    for member in name[len(owner) :].split(".")[1:]:
        if not pa.types.is_struct(kind) or kind.get_field_index(member) < 0:
            return None
        kind = kind.field(member).type
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, times.is_instant, arrays.is_text)
    return (path, kind) if any(test(kind) for test in tests) else None


def _value_of(constant: Node) -> Value:
    """A Python value, as in the rows' own comparison: a float32 column meets it as a float32."""
    if constant.kind == "constant":
        return constant.value
    if (constant.kind, constant.value) == ("operator", "negative"):
        magnitude = _value_of(constant.operands[0])
        if type(magnitude) in (int, float):
            return -magnitude
    raise ValueError("no plain constant")


def _equals_only_itself(constant: Value) -> bool:
    """Text that spells a time also equals the other spellings of that time."""
    if not isinstance(constant, str):
        return False
    read = times.read(text_column(constant))
    return not np.any(read.is_time | read.is_ambiguous)


def _unless_false(verdicts: pa.Array) -> np.ndarray:
    return arrays.flags(verdicts.fill_null(True))
