"""The one form in which text rows travel, whatever the file looked like.

A row is its fields, unquoted, each followed by a tab. Rows of two tables then join by concatenation.
A tab or line break inside a field is replaced by a byte that UTF-8 never uses.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.io.text import scan

TAB, NEWLINE = b"\t\n"
STAND_INS = {b"\t": b"\xfd", b"\n": b"\xfe", b"\r": b"\xff"}
FIRST_STAND_IN = 0xFD


def _translated(column: pa.Array, old: bytes, new: bytes, kind: pa.DataType) -> pa.Array:
    data, offsets = arrays.bytes_and_offsets(column)
    translated = data.tobytes().translate(bytes.maketrans(old, new))
    return arrays.from_bytes(np.frombuffer(translated, np.uint8), offsets, kind)


def escaped(column: pa.Array) -> pa.Array:
    """Text values, without nulls, as fields."""
    return _translated(column, b"".join(STAND_INS), b"".join(STAND_INS.values()), pa.large_binary())


def unescaped(column: pa.Array) -> pa.Array:
    if arrays.bytes_and_offsets(column)[0].max(initial=0) < FIRST_STAND_IN:
        return column.view(pa.large_string())
    return _translated(column, b"".join(STAND_INS.values()), b"".join(STAND_INS), pa.large_string())


def as_text(fields: Spans) -> pa.Array:
    return unescaped(arrays.slices(*fields))


class Fields(NamedTuple):
    """Rows end to end, and where each field's tab is, in an array of shape (rows, columns)."""

    data: np.ndarray
    tabs: np.ndarray

    @classmethod
    def of(cls, rows: pa.Array, width: int) -> Self:
        """Find the fields again. A null row gives empty fields."""
        data, offsets = arrays.bytes_and_offsets(filled(rows, width))
        if width == 1:
            return cls(data, offsets[1:, None] - 1)
        found = scan.field_ends(data, TAB, TAB, len(rows), width)
        assert found
        return cls(data, found[0])

    def rows(self, columns: Sequence[int]) -> pa.Array:
        """The rows cut down to some columns, which ascend."""
        if len(columns) == self.tabs.shape[1]:
            return arrays.from_bytes(self.data, np.concatenate([[0], self.tabs[:, -1] + 1]))
        runs = np.split(np.array(columns), np.flatnonzero(np.diff(columns) > 1) + 1)
        parts = [arrays.slices(self.data, self._starts(run[0]), self.tabs[:, run[-1]] + 1) for run in runs]
        return arrays.joined(*parts) if len(parts) > 1 else parts[0]

    def only(self, columns: Sequence[int]) -> "Fields":
        return Fields.of(self.rows(columns), len(columns))

    def followed_by(self, constants: Sequence[str]) -> "Fields":
        ending = arrays.joined(escaped(pa.array(constants, pa.large_string())), b"\t").to_pylist()
        width = self.tabs.shape[1]
        return Fields.of(arrays.joined(self.rows(range(width)), *ending), width + len(constants))

    def emptied(self, chosen: np.ndarray) -> "Fields":
        """`chosen` has a flag for each of `all_spans`."""
        _, starts, stops = self.all_spans()
        data, offsets = arrays.bytes_and_offsets(
            arrays.slices(self.data, np.where(chosen, stops, starts), stops + 1)
        )
        return Fields(data, (offsets[1:] - 1).reshape(self.tabs.shape))

    def all_spans(self) -> Spans:
        return Spans(self.data, np.append(0, (stops := self.tabs.ravel()) + 1)[:-1], stops)

    def spans(self, column: int) -> Spans:
        return Spans(self.data, self._starts(column), np.ascontiguousarray(self.tabs[:, column]))

    def text(self, column: int) -> pa.Array:
        return as_text(self.spans(column))

    def _starts(self, column: int) -> np.ndarray:
        if column:
            return np.asarray(self.tabs[:, column - 1] + 1)
        starts = np.zeros(len(self.tabs), np.int64)
        np.add(self.tabs[:-1, -1], 1, out=starts[1:])
        return starts


def filled(rows: pa.Array, width: int) -> pa.Array:
    return pc.fill_null(rows, b"\t" * width) if rows.null_count else rows
