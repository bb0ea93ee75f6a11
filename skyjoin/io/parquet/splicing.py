"""One Parquet file from pieces that were encoded apart, since Arrow's writer uses one thread.

A piece is a Parquet file in memory that has some columns of one row group. Pages do not say where they lie,
so they are copied as they are. Only the footer, parquet.thrift's FileMetaData, has to be put together.
"""

import io
from typing import BinaryIO

import pyarrow as pa

from skyjoin.io.parquet import thrift

_MAGIC = b"PAR1"
_LENGTH_BYTES = 4
# The numbers of the fields of FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_FILE_ROWS, _ROW_GROUPS = 3, 4
_CHUNKS, _UNPACKED_SIZE, _GROUP_ROWS, _GROUP_OFFSET, _STORED_SIZE, _ORDINAL = 1, 2, 3, 5, 6, 7
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_PAGE_OFFSETS = (9, 10, 11)


class Splicer:
    """Writes pieces to `file` in turn."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._row_count = 0
        self._finished_groups: list[bytes] = []
        self._group: thrift.Struct | None = None
        # A pipe cannot tell its position.
        self._position = file.write(_MAGIC)

    def add(self, piece: pa.Buffer) -> None:
        """Append the next columns of the current row group. They may have no page index or Bloom filter."""
        pages, footer = _pages_and_footer(piece)
        (group,) = footer[_ROW_GROUPS].items
        shift = self._position - len(_MAGIC)
        self._position += self._file.write(pages)
        _move(group, (_GROUP_OFFSET,), shift)
        for chunk in group[_CHUNKS].items:
            _move(chunk, (_CHUNK_OFFSET,), shift)
            _move(chunk[_CHUNK_METADATA], _PAGE_OFFSETS, shift)
        if self._group is None:
            self._group = group
            return
        self._group[_CHUNKS].items.extend(group[_CHUNKS].items)
        for size in (_UNPACKED_SIZE, _STORED_SIZE):
            self._group[size] += group[size]

    def end_row_group(self) -> None:
        assert self._group is not None
        # Only encryption needs it, and every piece calls itself the first.
        self._group.pop(_ORDINAL, None)
        self._row_count += self._group[_GROUP_ROWS]
        self._finished_groups.append(thrift.encoded(self._group))
        self._group = None

    def end_file(self, empty: pa.Buffer) -> None:
        """`empty` is a Parquet file that has the whole schema and the metadata, and no rows."""
        _, fields = _pages_and_footer(empty)
        fields[_FILE_ROWS] = self._row_count
        fields[_ROW_GROUPS].items.extend(self._finished_groups)
        footer = thrift.encoded(fields)
        self._file.write(footer + len(footer).to_bytes(_LENGTH_BYTES, "little") + _MAGIC)


def _pages_and_footer(file: pa.Buffer) -> tuple[memoryview, thrift.Struct]:
    content = memoryview(file)[len(_MAGIC) : -len(_MAGIC)]
    footer_start = -_LENGTH_BYTES - int.from_bytes(content[-_LENGTH_BYTES:], "little")
    return content[:footer_start], thrift.read_struct(io.BytesIO(content[footer_start:]))


def _move(fields: thrift.Struct, offsets: tuple[int, ...], shift: int) -> None:
    """An offset of 0 means that there is no such thing."""
    for number in offsets:
        if fields.get(number):
            fields[number] += shift
