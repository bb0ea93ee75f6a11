"""How large a row group's rows are once decoded, found before they are.

Stored sizes can understate rows by any factor, and the rows so far say nothing of the next: a column may
be null for a million rows, and then repeat one long value from its dictionary.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from skyjoin import arrays
from skyjoin.io import batches
from skyjoin.io.parquet import footers, pages
from skyjoin.io.storage.remote_file import RemoteFile

_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT96": 12}
_SHORT_VALUE_BYTES = 256
"""Where no value of a dictionary is longer, the rows that use each are not counted."""
_PREFIXED_VALUE_BYTES = 4096
"""Allowed for a value that is stored as its difference from the last, and whose length is unknown."""
_CUT_STATISTIC_BYTES = 64
"""Writers cut longer values short in their statistics, or leave the statistics out."""
_HIDDEN_LISTS_AT_ONCE = 512
_SEARCH_ROWS = 256
_STEP_ROWS = 1 << 16
_STEP_BYTES = 1 << 20
_CHUNKS_MEASURED = 128


class Profile(NamedTuple):
    """The bytes that precede some rows of a row group. Between those rows, bytes grow evenly."""

    rows: np.ndarray
    bytes_before: np.ndarray

    def rows_within(self, start: int, max_bytes: float) -> int:
        """How many rows from `start` fit in `max_bytes`, and at least one."""
        limit = np.interp(start, self.rows, self.bytes_before) + max_bytes
        return max(int(np.interp(limit, self.bytes_before, self.rows)) - start, 1)


class RowGroupSizes:
    """The decoded sizes of an open file's row groups. A leaf is a column's number in Parquet's schema."""

    def __init__(self, source: pa.NativeFile, metadata: pq.FileMetaData) -> None:
        self._source, self._metadata = source, metadata

    def mean_row_bytes(self, groups: Sequence[int]) -> float:
        """Some of the groups, spread from the first to the last, stand for the others."""
        filled = [group for group in groups if self._metadata.row_group(group).num_rows]
        if not filled:
            return 0.0
        steps = max(_CHUNKS_MEASURED // max(self._metadata.num_columns, 1), 1)
        measured = {filled[(len(filled) - 1) * step // steps] for step in range(steps + 1)}
        rows = sum(self._metadata.row_group(group).num_rows for group in measured)
        return float(sum(map(self.estimate, measured)) / rows)

    def estimate(self, group: int) -> int:
        """About the bytes of all columns. Only those that show signs of long values are read."""
        total = 0
        for leaf in range(self._metadata.num_columns):
            chunk = self._metadata.row_group(group).column(leaf)
            if chunk.physical_type != "BYTE_ARRAY":
                total += self._least_bytes(group, leaf)
            elif (value_bytes := self._short_value_bytes(chunk)) is not None:
                total += max(chunk.num_values * (8 + value_bytes), chunk.total_uncompressed_size)
            # In a remote file, pages would cost requests, also for columns that are never read.
            elif isinstance(self._source, RemoteFile) or self._repeats_no_entry(chunk):
                total += self._least_bytes(group, leaf)
            else:
                total += int(self._of_pages(group, leaf).bytes_before[-1])
        return total

    def profile(self, group: int, leaves: Iterable[int], harmless_bytes: int) -> Profile:
        """A profile of those leaves together. One that cannot exceed `harmless_bytes` is taken as even."""
        row_group = self._metadata.row_group(group)
        even_bytes, uneven = row_group.num_rows, []
        has_hidden_lists = False
        for leaf in leaves:
            chunk = row_group.column(leaf)
            if chunk.physical_type == "BYTE_ARRAY":
                most_bytes = chunk.num_values * chunk.total_uncompressed_size
            else:
                is_list = chunk.num_values > row_group.num_rows
                most_bytes = self._least_bytes(group, leaf) if is_list else 0
            if most_bytes > harmless_bytes:
                uneven.append(self._of_pages(group, leaf))
                has_hidden_lists |= self._hides_long_lists(group, leaf, harmless_bytes)
            else:
                even_bytes += self._least_bytes(group, leaf)
        if has_hidden_lists:
            even_bytes += row_group.num_rows * harmless_bytes // _HIDDEN_LISTS_AT_ONCE
        parts = [Profile(np.array([0, row_group.num_rows]), np.array([0, even_bytes])), *uneven]
        rows = np.unique(np.concatenate([part.rows for part in parts]))
        return Profile(rows, np.sum([np.interp(rows, *part) for part in parts], axis=0))

    def _hides_long_lists(self, group: int, leaf: int, harmless_bytes: int) -> bool:
        """Whether a leaf holds lists whose pages do not show which rows have the items."""
        row_group = self._metadata.row_group(group)
        chunk, value_bytes = row_group.column(leaf), self._value_bytes(leaf)
        return chunk.num_values > row_group.num_rows and any(
            page.rows is None or page.values * value_bytes > harmless_bytes
            for page in pages.data_pages(self._source, chunk)
        )

    def _short_value_bytes(self, chunk: pq.ColumnChunkMetaData) -> int | None:
        """About the length of a chunk's values, unless there is a sign of long ones."""
        if not chunk.is_stats_set:
            return None
        statistics = chunk.statistics
        if not statistics.has_min_max:
            return 0 if statistics.null_count == chunk.num_values else None
        lengths = len(statistics.min_raw), len(statistics.max_raw)
        if max(lengths) >= _CUT_STATISTIC_BYTES:
            return None
        # In a remote file, this look would cost a request for each column.
        is_local = not isinstance(self._source, RemoteFile)
        if is_local and pages.mean_entry_bytes(self._source, chunk) >= _CUT_STATISTIC_BYTES:
            return None
        return sum(lengths) // 2

    def _value_bytes(self, leaf: int) -> int:
        column = footers.schema_of(self._metadata).column(leaf)
        if column.physical_type == "FIXED_LEN_BYTE_ARRAY":
            return int(column.length)
        return _VALUE_BYTES.get(column.physical_type, 8)

    def _least_bytes(self, group: int, leaf: int) -> int:
        chunk = self._metadata.row_group(group).column(leaf)
        return int(max(chunk.num_values * self._value_bytes(leaf), chunk.total_uncompressed_size))

    def _of_pages(self, group: int, leaf: int) -> Profile:
        """One leaf's profile, from its pages' headers and its dictionary."""
        row_group = self._metadata.row_group(group)
        chunk = row_group.column(leaf)
        data_pages = list(pages.data_pages(self._source, chunk))
        # A page of lists that does not count its rows is given its share of them.
        rows_per_value = row_group.num_rows / max(chunk.num_values, 1)
        rows = np.cumsum([0, *(page.rows or page.values * rows_per_value for page in data_pages)])
        values = np.array([page.values for page in data_pages], np.int64)
        page_bytes = np.maximum(values * self._value_bytes(leaf), [page.size_bytes for page in data_pages])
        if chunk.physical_type == "BYTE_ARRAY":
            page_bytes += values * [_PREFIXED_VALUE_BYTES if one.shares_prefixes else 0 for one in data_pages]
            is_coded = np.array([page.uses_dictionary for page in data_pages], bool)
            if is_coded.any() and self._repeats_no_entry(chunk):
                page_bytes += values * is_coded * math.ceil(pages.mean_entry_bytes(self._source, chunk))
            elif is_coded.any():
                longest_bytes = self._longest_entry_bytes(group, leaf)
                if longest_bytes > _SHORT_VALUE_BYTES and self._is_plain_column(leaf):
                    coded_pages = np.flatnonzero(is_coded)[-1] + 1
                    head = self._of_coded_rows(group, leaf, int(rows[coded_pages]))
                    tail_bytes = head.bytes_before[-1] + np.cumsum(page_bytes[coded_pages:])
                    return Profile(
                        np.append(head.rows, rows[coded_pages + 1 :]),
                        np.append(head.bytes_before, tail_bytes),
                    )
                page_bytes += values * is_coded * longest_bytes
        return Profile(rows, np.append(0, np.cumsum(page_bytes)))

    def _repeats_no_entry(self, chunk: pq.ColumnChunkMetaData) -> bool:
        """Whether a chunk's dictionary filled up with no value repeated, and gave way to plain pages.

        That is usual for shapes. Such a dictionary is as large as its rows, and so need not be decoded.
        """
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            return False
        coded_pages = takewhile(lambda page: page.uses_dictionary, pages.data_pages(self._source, chunk))
        coded_values = sum(page.values for page in coded_pages)
        entries, _ = pages.dictionary_size(self._source, chunk)
        return bool(entries == coded_values < chunk.num_values)

    def _is_plain_column(self, leaf: int) -> bool:
        column = footers.schema_of(self._metadata).column(leaf)
        return bool(column.path == column.name)

    def _coded_reader(self, leaf: int) -> Any:
        """A reader that leaves a leaf's values in their dictionary."""
        file = pq.ParquetFile(
            self._source,
            metadata=self._metadata,
            read_dictionary=[leaf],
            buffer_size=1 << 16,
            pre_buffer=False,
            arrow_extensions_enabled=False,
        )
        return file.reader

    def _longest_entry_bytes(self, group: int, leaf: int) -> int:
        """The first rows that have a value bring the whole dictionary with them."""
        reader = self._coded_reader(leaf)
        for batch in reader.iter_batches(1, [group], [leaf], use_threads=False):
            values = _innermost(batch.column(0))
            entries = values.dictionary if pa.types.is_dictionary(values.type) else values.drop_null()
            if len(entries):
                return int(np.max(arrays.row_bytes(entries)))
            reader.set_batch_size(_SEARCH_ROWS)
        return 0

    def _of_coded_rows(self, group: int, leaf: int, row_count: int) -> Profile:
        """The profile of a column's first rows, which are indices into its dictionary."""
        reader = self._coded_reader(leaf)
        rows, bytes_before = [np.zeros(1)], [np.zeros(1)]
        start = 0
        for batch in reader.iter_batches(min(row_count, _STEP_ROWS), [group], [leaf], use_threads=False):
            row_bytes = np.broadcast_to(batches.decoded_row_bytes(batch.column(0)), len(batch))
            totals = np.cumsum(row_bytes)
            # The rows on either side of each step keep the profile true, and small.
            steps = np.flatnonzero(np.diff(totals // _STEP_BYTES))
            kept = np.unique(np.concatenate([steps, steps + 1, [len(batch) - 1]]))
            rows.append(start + kept + 1)
            bytes_before.append(bytes_before[-1][-1] + totals[kept])
            start += len(batch)
            if start >= row_count:
                break
            reader.set_batch_size(min(row_count - start, _STEP_ROWS))
        return Profile(np.concatenate(rows), np.concatenate(bytes_before))


def _innermost(column: pa.Array) -> pa.Array:
    """The values of a column that was read with one leaf."""
    while True:
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        elif pa.types.is_struct(column.type):
            column = column.field(0)
        elif pa.types.is_nested(column.type):
            column = column.values
        else:
            return column
