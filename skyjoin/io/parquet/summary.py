"""A `_metadata` file: a Parquet footer that lists the row groups of many files, and has no data of its own.

Arrow can join footers only in memory, where those of a large table do not fit. So it is given one at a time.
"""

import io
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pyarrow.parquet as pq

from skyjoin.io.parquet import footers, thrift

_MAGIC = b"PAR1"
_LENGTH_BYTES = 4
# The numbers of the fields of FileMetaData.
_FILE_ROWS, _ROW_GROUPS = 3, 4
# Readers take a footer's length for a signed number of 32 bits.
_MOST_FOOTER_BYTES = 2_000_000_000
_ENOUGH_TO_ESTIMATE_BYTES = 16_000_000


def write(path: Path, empty: Path, files: Sequence[Path], total_rows: int) -> None:
    """List the `files`, which lie below the folder of `path`. `empty` has their schema, and no rows.

    Nothing is written if no reader could open it, or if the files do not all spell the schema alike.
    """
    empty_file = empty.read_bytes()
    rows = groups = 0
    with tempfile.TemporaryFile(dir=path.parent) as listed:
        footer = _footer_of(_serialized(pq.read_metadata(io.BytesIO(empty_file))))
        for file in files:
            own, alone = pq.read_metadata(file), pq.read_metadata(io.BytesIO(empty_file))
            if not footers.schema_of(own).equals(footers.schema_of(alone)):
                return
            own.set_file_path(file.relative_to(path.parent).as_posix())
            alone.append_row_groups(own)
            before, after = _around_groups(footer, own.num_rows, own.num_row_groups)
            listed.write(_serialized(alone)[len(before) : -len(after)])
            rows, groups = rows + own.num_rows, groups + own.num_row_groups
            can_estimate = listed.tell() > _ENOUGH_TO_ESTIMATE_BYTES
            if can_estimate and listed.tell() * total_rows > _MOST_FOOTER_BYTES * rows:
                return
        before, after = _around_groups(footer, rows, groups)
        footer_bytes = len(before) + listed.tell() + len(after)
        listed.seek(0)
        with path.open("wb") as summary:
            summary.write(_MAGIC + before)
            shutil.copyfileobj(listed, summary)
            summary.write(after + footer_bytes.to_bytes(_LENGTH_BYTES, "little") + _MAGIC)


def _serialized(metadata: pq.FileMetaData) -> bytes:
    """The footer alone."""
    metadata.write_metadata_file(file := io.BytesIO())
    return file.getvalue()[len(_MAGIC) : -_LENGTH_BYTES - len(_MAGIC)]


def _footer_of(serialized: bytes) -> thrift.Struct:
    return thrift.read_struct(io.BytesIO(serialized))


def _around_groups(footer: thrift.Struct, rows: int, groups: int) -> tuple[bytes, bytes]:
    """What comes before and after the row groups, if the footer has so many of them and so many rows."""
    footer[_FILE_ROWS] = rows
    footer[_ROW_GROUPS] = footer[_ROW_GROUPS]._replace(items=[b""] * groups)
    first_fields = thrift.Struct()
    first_fields.kinds = footer.kinds
    first_fields.update((number, value) for number, value in footer.items() if number <= _ROW_GROUPS)
    # A struct ends in one byte that says so.
    before = thrift.encoded(first_fields)[:-1]
    return before, thrift.encoded(footer)[len(before) :]
