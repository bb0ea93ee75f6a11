"""What operators and functions take and give: a column, or a constant that stands for every row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays

Value = Any
"""An Arrow array, or a Python number, string or truth value."""
Operation = Callable[..., Value]


class OperandError(ValueError):
    """An operand holds a value that cannot be used. Whoever knows the operand's name tells the user."""

    def __init__(self, operand: Value, held: object, problem: str) -> None:
        super().__init__(problem)
        self.operand, self._held, self._problem = operand, held, problem

    @classmethod
    def at(cls, operand: Value, rows: np.ndarray, problem: str) -> "OperandError":
        """For the first of the rows that are true. `{name}` in the problem stands for the operand's name."""
        held = operand[int(np.argmax(rows))].as_py() if isinstance(operand, pa.Array) else operand
        return cls(operand, held, problem)

    def message(self, name: str | None) -> str:
        """A constant has no name."""
        shown = repr(str(self._held)[:60])
        if name is None:
            return f"{shown} {self._problem.format(name=shown)}."
        return f"{name} holds {shown}, which {self._problem.format(name=name)}."


class TextForNumbersError(OperandError):
    """A text operand stands where only numbers can, whatever it holds."""

    def __init__(self, operand: Value, problem: str) -> None:
        super().__init__(operand, operand, problem)

    def message(self, name: str | None) -> str:
        if name is None:
            return f"this {self._problem}."
        return (
            f"this {self._problem}. A column is text if any of its values is no number: "
            f"to_number({name}) makes those missing."
        )


def has_type(value: Value, test: Callable[[pa.DataType], bool], plain_type: type | tuple[()] = ()) -> bool:
    """Whether it is a column whose type passes the test, or a constant of that Python type."""
    return bool(test(value.type)) if isinstance(value, pa.Array) else isinstance(value, plain_type)


def is_condition(value: Value) -> bool:
    return has_type(value, pa.types.is_boolean, bool)


def is_text(value: Value) -> bool:
    return has_type(value, arrays.is_text, str)


def text_column(value: Value) -> pa.Array:
    """A constant becomes a column of one row, which numpy then broadcasts."""
    return (value if isinstance(value, pa.Array) else pa.array([value])).cast(pa.large_string())


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return arrays.flags(pc.match_substring_regex(text, pattern))


def missing(value: Value) -> np.ndarray | bool:
    if isinstance(value, pa.Array):
        return arrays.numbers(pc.is_null(value, nan_is_null=True))
    return bool(value != value)


def from_numpy(result: Any, unknown: np.ndarray | bool = False) -> Value:
    """The value of numpy's result, missing where it is `unknown`."""
    if np.ndim(result) == 0:
        return np.asarray(result).item()
    return pa.array(result, mask=np.broadcast_to(unknown, len(result)) if np.any(unknown) else None)


def from_arrow(result: Value) -> Value:
    return result.as_py() if isinstance(result, pa.Scalar) else result
