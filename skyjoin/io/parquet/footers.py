"""Parquet's footers. A process fetches that of a remote file once, and not again for each split."""

import threading
from collections import OrderedDict

import pyarrow as pa
import pyarrow.parquet as pq

from skyjoin.io import faults, storage
from skyjoin.io.parquet import pages
from skyjoin.io.storage import addresses

_MOST_BYTES_KEPT = 16 << 20
# A file ends with its footer's length and a signature.
_LENGTH_BYTES, _ENDING_BYTES = 4, 8
_FIRST_READ_BYTES = 1 << 14
_SIGNATURE = b"PAR1"
# A footer starts with the tag of its version, in Thrift's compact protocol.
_FIRST_FIELD, _LEAST_FOOTER_BYTES = b"\x15", 16
# More than the page indexes and Bloom filters of most files, which lie between the rows and the footer.
_MOST_BYTES_SEARCHED = 8 << 20


class _Footers:
    """Those that were used last, by pinned address, so that another version of a file has another entry."""

    def __init__(self) -> None:
        self._by_uri: OrderedDict[str, bytes] = OrderedDict()
        self._total_bytes, self._lock = 0, threading.Lock()

    def get(self, uri: str) -> bytes | None:
        with self._lock:
            if uri in self._by_uri:
                self._by_uri.move_to_end(uri)
            return self._by_uri.get(uri)

    def add(self, uri: str, footer: bytes) -> None:
        with self._lock:
            self._total_bytes += len(footer) - len(self._by_uri.pop(uri, b""))
            self._by_uri[uri] = footer
            while self._total_bytes > _MOST_BYTES_KEPT and len(self._by_uri) > 1:
                self._total_bytes -= len(self._by_uri.popitem(last=False)[1])


_KEPT = _Footers()


def metadata_of(uri: str, source: pa.NativeFile) -> pq.FileMetaData | None:
    """The `metadata` to give to `pq.ParquetFile`. It is None for a local file, which Arrow reads itself."""
    if not storage.is_remote(uri):
        return None
    footer = _KEPT.get(uri)
    if footer is None:
        footer = _fetched(source)
        version = addresses.version_of(uri)
        if version and (version.tag or version.modified_ns):
            _KEPT.add(uri, footer)
    return pq.read_metadata(pa.BufferReader(footer))


def _fetched(source: pa.NativeFile) -> bytes:
    """The footer and the file's ending. What is no footer is left for Arrow to refuse."""
    size_bytes = source.size()
    count = min(size_bytes, _FIRST_READ_BYTES)
    tail = bytes(source.read_at(count, size_bytes - count))
    footer_bytes = int.from_bytes(tail[-_ENDING_BYTES:][:_LENGTH_BYTES], "little") + _ENDING_BYTES
    if not tail.endswith(_SIGNATURE) or footer_bytes > size_bytes:
        return tail
    if footer_bytes <= len(tail):
        return tail[-footer_bytes:]
    return bytes(source.read_at(footer_bytes, size_bytes - footer_bytes))


def refuse_several_files(uri: str, source: pa.NativeFile, metadata: pq.FileMetaData) -> None:
    """Of files that `cat` has joined, the last one's footer would be taken to describe the first one's rows.

    The earlier files are then among the bytes that the footer does not account for.
    """
    rows_end = len(_SIGNATURE)
    if metadata.num_row_groups and metadata.num_columns:
        last = metadata.row_group(metadata.num_row_groups - 1).column(metadata.num_columns - 1)
        _, rows_end = pages.span_of(last)
    spare_bytes = source.size() - _ENDING_BYTES - metadata.serialized_size - rows_end
    # Indexes are a small share of a file, and not worth a request.
    if spare_bytes <= (source.size() // 4 if storage.is_remote(uri) else 0):
        return
    start = max(spare_bytes - _MOST_BYTES_SEARCHED, 0)
    searched = source.read_at(spare_bytes + len(_SIGNATURE) - start, start)
    if (seam := searched.rfind(2 * _SIGNATURE)) >= _LENGTH_BYTES:
        footer_bytes = int.from_bytes(searched[seam - _LENGTH_BYTES : seam], "little")
        footer_start = start + seam - _LENGTH_BYTES - footer_bytes
        if (
            footer_bytes >= _LEAST_FOOTER_BYTES
            and footer_start > 0
            and source.read_at(1, footer_start) == _FIRST_FIELD
        ):
            raise faults.several_files("Parquet")


def schema_of(metadata: pq.FileMetaData) -> pq.ParquetSchema:
    """In place of `metadata.schema`, whose cycle of references keeps a footer until garbage is collected."""
    return pq.ParquetSchema(metadata)
