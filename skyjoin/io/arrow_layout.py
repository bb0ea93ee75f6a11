"""The rows and bytes of an Arrow file's batches, which pyarrow tells only by reading the batches.

The footer and each batch's header are FlatBuffers, laid out by File.fbs and Message.fbs of the Arrow format.
"""

import struct

import numpy as np
import pyarrow as pa

from skyjoin.io import faults
from skyjoin.io.flatbuffers import Table

_MAGIC = b"ARROW1"
_CONTINUATION = b"\xff\xff\xff\xff"
_BLOCK = np.dtype([("start", "<i8"), ("header_bytes", "<i4"), ("padding", "<i4"), ("body_bytes", "<i8")])
_BUFFER = np.dtype([("start", "<i8"), ("size_bytes", "<i8")])
# The places of fields in their FlatBuffers tables.
_FOOTER_DICTIONARIES, _FOOTER_BATCHES, _MESSAGE_HEADER = 2, 3, 2
_BATCH_ROWS, _BATCH_BUFFERS, _BATCH_COMPRESSION = 0, 2, 3
# More than the mark of a stream's end and any padding, and less than the smallest file that has a row.
_MOST_BYTES_BEFORE_FOOTER = 256


class BatchLayout:
    """The batches of an open Arrow file."""

    def __init__(self, file: pa.NativeFile) -> None:
        self._file = file
        footer_end = file.size() - len(_MAGIC) - 4
        (footer_bytes,) = struct.unpack("<i", file.read_at(4, footer_end))
        footer = Table.pointed_to(file.read_at(footer_bytes, footer_end - footer_bytes), 0)
        self._blocks = footer.structs(_FOOTER_BATCHES, _BLOCK)
        blocks = np.concatenate([self._blocks, footer.structs(_FOOTER_DICTIONARIES, _BLOCK)])
        ends = blocks["start"] + blocks["header_bytes"] + blocks["body_bytes"]
        # With no blocks there is only the schema, which the footer repeats.
        last_end = ends.max() if len(blocks) else footer_bytes
        if footer_end - footer_bytes - last_end > _MOST_BYTES_BEFORE_FOOTER:
            raise faults.several_files("Arrow")
        rows = [self._header(number).integer(_BATCH_ROWS) for number in range(len(self._blocks))]
        self.row_bounds = np.cumsum([0, *rows])
        """The first row of each batch, and then the row count."""
        self.stored_bytes = self._blocks["body_bytes"]

    def unpacked_bytes(self, number: int) -> int:
        """The size of a batch in memory, with all its columns."""
        header, block = self._header(number), self._blocks[number]
        if not header.place_of(_BATCH_COMPRESSION):
            return int(block["body_bytes"])
        body = int(block["start"] + block["header_bytes"])
        # A compressed buffer starts with its unpacked size, or with -1 if it was left as it is.
        return sum(
            max(struct.unpack("<q", self._file.read_at(8, body + start))[0], size_bytes)
            for start, size_bytes in header.structs(_BATCH_BUFFERS, _BUFFER).tolist()
            if size_bytes
        )

    def _header(self, number: int) -> Table:
        start, header_bytes, _, _ = self._blocks[number].tolist()
        data = self._file.read_at(header_bytes, start)
        message = Table.pointed_to(data, 8 if data.startswith(_CONTINUATION) else 4)
        return message.table(_MESSAGE_HEADER)
