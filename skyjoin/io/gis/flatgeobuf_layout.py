"""Whether a FlatGeobuf file goes on after its features, which GDAL does not tell.

A file is a signature, a header, perhaps a packed R-tree, and the features, as header.fbs lays them out.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO

from skyjoin.io import faults
from skyjoin.io.flatbuffers import Table

# A byte of the minor version follows.
_SIGNATURE = b"fgb\x03fgb"
_HEADER_START = 8
_FEATURE_COUNT, _NODE_SIZE, _USUAL_NODE_SIZE = 8, 9, 16
# A box, and then where its feature or its first child is.
_NODE = struct.Struct("<32xQ")
_CHUNK_BYTES = 1 << 20


def refuse_several_files(path: Path) -> None:
    """Of files that `cat` has joined, GDAL reads as many features as the first header counts."""
    with path.open("rb") as file:
        file.seek(_HEADER_START)
        header = Table.pointed_to(file.read(_length_in(file)), 0)
        count, node_size = header.integer(_FEATURE_COUNT), header.integer(_NODE_SIZE, "H", _USUAL_NODE_SIZE)
        if count > 0 and node_size > 1:
            _skip_indexed_features(file, count, node_size)
        start = file.tell()
        if _has_signature(file) and _has_signature_between_features(file, start):
            raise faults.several_files("FlatGeobuf")


def _has_signature(file: BinaryIO) -> bool:
    """Anywhere in the rest of the file, and so perhaps in a value. This spares most files a walk."""
    tail = b""
    while chunk := file.read(_CHUNK_BYTES):
        if _SIGNATURE in tail + chunk:
            return True
        tail = chunk[-len(_SIGNATURE) :]
    return False


def _has_signature_between_features(file: BinaryIO, place: int) -> bool:
    """Each feature starts with its length, and `place` is where one does."""
    while start := os.pread(file.fileno(), len(_SIGNATURE), place):
        if start == _SIGNATURE:
            return True
        place += 4 + int.from_bytes(start[:4], "little")
    return False


def _skip_indexed_features(file: BinaryIO, count: int, node_size: int) -> None:
    """The last node of the tree is that of the last feature. A file that is too short is left to GDAL."""
    level_sizes = [count]
    while len(level_sizes) == 1 or level_sizes[-1] > 1:
        level_sizes.append(-(-level_sizes[-1] // node_size))
    file.seek((sum(level_sizes) - 1) * _NODE.size, os.SEEK_CUR)
    if len(node := file.read(_NODE.size)) == _NODE.size:
        file.seek(_NODE.unpack(node)[0], os.SEEK_CUR)
        file.seek(_length_in(file), os.SEEK_CUR)


def _length_in(file: BinaryIO) -> int:
    return int.from_bytes(file.read(4), "little")
