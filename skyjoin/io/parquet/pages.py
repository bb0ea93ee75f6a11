"""The headers of a column chunk's pages, which pyarrow does not show.

They are the PageHeader of parquet.thrift, in Thrift's compact protocol.
"""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from skyjoin.io.parquet import thrift

_FIRST_READ_BYTES = 1 << 10
# The numbers of PageHeader's fields.
_UNPACKED_SIZE, _STORED_SIZE, _DATA_V1, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8
_DICTIONARY_ENCODINGS = (2, 8)
_DELTA_BYTE_ARRAY = 7


class Page(NamedTuple):
    values: int
    """Nulls count, and so does each item of a list."""
    rows: int | None
    """Only pages of the format's second version say."""
    size_bytes: int
    """Once decompressed."""
    encoding: int

    @property
    def uses_dictionary(self) -> bool:
        return self.encoding in _DICTIONARY_ENCODINGS

    @property
    def shares_prefixes(self) -> bool:
        return self.encoding == _DELTA_BYTE_ARRAY


def span_of(leaf: pq.ColumnChunkMetaData) -> tuple[int, int]:
    """Where a column chunk starts and stops in its file."""
    start = min(filter(None, [leaf.dictionary_page_offset, leaf.data_page_offset]), default=0)
    return start, start + leaf.total_compressed_size


def dictionary_size(source: pa.NativeFile, leaf: pq.ColumnChunkMetaData) -> tuple[int, int]:
    """The number of entries in a chunk's dictionary, and their bytes. Both are 0 if it has none."""
    header, _ = _header_at(source, *span_of(leaf))
    if _DICTIONARY not in header:
        return 0, 0
    return header[_DICTIONARY][1], header[_UNPACKED_SIZE]


def mean_entry_bytes(source: pa.NativeFile, leaf: pq.ColumnChunkMetaData) -> float:
    """The mean size of the entries of a chunk's dictionary, or 0 if it has none."""
    entries, size_bytes = dictionary_size(source, leaf)
    return size_bytes / max(entries, 1)


def data_pages(source: pa.NativeFile, leaf: pq.ColumnChunkMetaData) -> Iterator[Page]:
    position, stop = span_of(leaf)
    values_left = leaf.num_values
    while values_left > 0 and position < stop:
        header, header_bytes = _header_at(source, position, stop)
        position += header_bytes + max(header[_STORED_SIZE], 0)
        if data := header.get(_DATA_V1):
            page = Page(values=data[1], rows=None, size_bytes=header[_UNPACKED_SIZE], encoding=data[2])
        elif data := header.get(_DATA_V2):
            page = Page(values=data[1], rows=data[3], size_bytes=header[_UNPACKED_SIZE], encoding=data[4])
        else:
            continue
        values_left -= page.values
        yield page


def _header_at(source: pa.NativeFile, position: int, stop: int) -> tuple[dict[int, Any], int]:
    """A header's fields by number, and its length, which only parsing it tells."""
    read_bytes = _FIRST_READ_BYTES
    while True:
        stream = io.BytesIO(source.read_at(min(read_bytes, stop - position), position))
        try:
            return thrift.read_struct(stream), stream.tell()
        except IndexError:
            if position + read_bytes >= stop:
                raise ValueError("a page's header is damaged") from None
            read_bytes *= 16
