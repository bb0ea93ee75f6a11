"""Views between Arrow and numpy arrays, and columns of bytes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner.boxes import expand_ranges
from skyjoin.arrays import partition


def numbers(column: pa.Array) -> np.ndarray:
    """A numeric or boolean column as a read-only array. Null numbers become NaN."""
    return np.asarray(column.to_numpy(zero_copy_only=False))


def flags(column: pa.Array) -> np.ndarray:
    """A boolean column, with nulls as false."""
    return numbers(column.fill_null(False) if column.null_count else column)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


@lru_cache(maxsize=32)
def schema_from(serialized: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(serialized))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def bytes_and_offsets(column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of a large string or large binary column, and where in them each value starts and ends."""
    if len(column) == 0:
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offsets_buffer, data = column.buffers()
    offsets = np.frombuffer(offsets_buffer, np.int64, len(column) + 1, 8 * column.offset)
    first, last = offsets[0], offsets[-1]
    return np.frombuffer(data or b"", np.uint8)[first:last], offsets - first if first else offsets


def from_bytes(data: np.ndarray, offsets: np.ndarray, kind: pa.DataType | None = None) -> pa.Array:
    """The converse of `bytes_and_offsets`. The type is large binary unless given."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind or pa.large_binary(), len(offsets) - 1, buffers)


class Spans(NamedTuple):
    """Ranges of some bytes: a column of text that has not been copied out of them."""

    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, column: pa.Array) -> "Spans":
        """A null becomes an empty range."""
        column = column if column.type == pa.large_binary() else column.cast(pa.large_binary())
        data, offsets = bytes_and_offsets(column.fill_null(b"") if column.null_count else column)
        return cls(data, offsets[:-1], offsets[1:])

    def take(self, rows: np.ndarray | slice) -> "Spans":
        if isinstance(rows, slice):
            return Spans(self.data, self.starts[rows], self.stops[rows])
        return Spans(self.data, self.starts.take(rows), self.stops.take(rows))


def slices(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
    """A large binary column copied from ranges of `data`."""
    return from_bytes(*partition.gathered(data, np.ascontiguousarray(starts), np.ascontiguousarray(stops)))


def copy_rows(column: pa.Array, rows: np.ndarray, places: np.ndarray | None = None) -> pa.Array:
    """As `column.take`, but quicker. With `places`, each row goes to its own."""
    rows = np.ascontiguousarray(rows, np.int64)
    return _selected(column, partition.Selection(len(column), rows, places))


def refer_to_rows(column: pa.Array, rows: np.ndarray) -> pa.Array:
    """As `copy_rows`, but bytes become a dictionary array, and are not copied until they are used."""
    if column.type != pa.large_binary() or column.null_count:
        return copy_rows(column, rows)
    return pa.DictionaryArray.from_arrays(np.ascontiguousarray(rows, np.int64), column, safe=False)


def decoded(column: pa.Array) -> pa.Array:
    """What `copy_rows` would have given in place of `refer_to_rows`."""
    return (
        copy_rows(column.dictionary, numbers(column.indices))
        if pa.types.is_dictionary(column.type)
        else column
    )


def _selected(column: pa.Array, selection: partition.Selection) -> pa.Array:
    kind = column.type
    if pa.types.is_null(kind) or not len(selection):
        return pa.nulls(len(selection), kind)
    if not column.null_count:
        if kind in (pa.large_binary(), pa.large_string()):
            data, offsets = bytes_and_offsets(column)
            return from_bytes(*selection.of_ranges(data, offsets[:-1], offsets[1:]), kind)
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            copied = selection.of_values(numbers(column).view(np.uint8), kind.byte_width)
            return pa.Array.from_buffers(kind, len(selection), [None, pa.py_buffer(copied)])
        if pa.types.is_struct(kind) and kind.num_fields:
            fields = [_selected(field, selection) for field in column.flatten()]
            return pa.StructArray.from_arrays(fields, fields=list(kind))
        if pa.types.is_large_list(kind):
            return _selected_lists(column, selection)
    return column.take(selection.in_order())


def _selected_lists(lists: pa.Array, selection: partition.Selection) -> pa.Array:
    offsets, rows = numbers(lists.offsets), selection.in_order()
    starts = offsets.take(rows)
    lengths = offsets.take(rows + 1) - starts
    items = copy_rows(lists.values, expand_ranges(starts, lengths))
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), items, lists.type)


def rows_of(batch: pa.RecordBatch, rows: np.ndarray, places: np.ndarray | None = None) -> pa.RecordBatch:
    """`copy_rows`, for all the columns."""
    return pa.RecordBatch.from_struct_array(copy_rows(batch.to_struct_array(), rows, places))


def joined(*parts: pa.Array | bytes) -> pa.Array:
    """Large binary columns and constants, put end to end in each row."""
    columns = [
        pa.scalar(part, pa.large_binary()) if isinstance(part, bytes) else part for part in (*parts, b"")
    ]
    return pc.binary_join_element_wise(*columns)


def row_bytes(column: pa.Array) -> np.ndarray | float:
    """About how much memory each row takes: one number where all rows are alike."""
    kind = column.type
    if kind == pa.large_binary():
        return np.asarray(np.diff(bytes_and_offsets(column)[1]) + 8)
    if kind in (pa.string_view(), pa.binary_view()):
        # Arrow cannot measure views.
        return row_bytes(column.cast(pa.large_binary()))
    if is_text(kind) or is_binary(kind):
        return np.asarray(numbers(pc.binary_length(column).fill_null(0)) + 8)
    if pa.types.is_struct(kind):
        fields = (row_bytes(column.field(number)) for number in range(kind.num_fields))
        return np.asarray(sum(sorted(fields, key=np.ndim), 0.0))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        item_bytes = column.values.nbytes / max(len(column.values), 1)
        return np.asarray(numbers(pc.list_value_length(column).fill_null(0)) * item_bytes + 8)
    return float(column.nbytes / max(len(column), 1))
