"""Text in fixed columns, handed on as CSV. Fields are parted where every row has a space."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import faults
from skyjoin.io.contract import ReadOptions
from skyjoin.io.text import fields, writer

MAX_WIDTH = 10_000
_BLOCK_BYTES = 1 << 20


def convert(path: Path, options: ReadOptions, text: Path) -> tuple[str, ...]:
    faults.choose_table([""], options.table)
    with faults.reading("fixed columns"), text.open("wb") as file:
        used = np.zeros(MAX_WIDTH + 1, bool)
        for lines in _blocks(path, options):
            data, offsets = arrays.bytes_and_offsets(pc.replace_substring_regex(lines, r"\S", "x"))
            places = np.arange(len(data)) - np.repeat(offsets[:-1], np.diff(offsets))
            used[places[data == ord("x")]] = True
        spans = np.flatnonzero(np.diff(used, prepend=False)).reshape(-1, 2).tolist()
        for lines in _blocks(path, options) if spans else ():
            columns = (pc.ascii_trim_whitespace(pc.utf8_slice_codeunits(lines, *span)) for span in spans)
            rows = writer.lines([arrays.joined(fields.escaped(column), b"\t") for column in columns], ",")
            file.write(arrays.bytes_and_offsets(rows)[0].data)
    return ()


def _blocks(path: Path, options: ReadOptions) -> Iterator[pa.Array]:
    """A comment becomes an empty line, so that lines keep their numbers."""
    with path.open(encoding=options.encoding or "utf-8-sig") as file:
        while block := file.readlines(_BLOCK_BYTES):
            lines = pc.ascii_rtrim_whitespace(pa.array(block, pa.large_string()))
            lines = pc.if_else(pc.starts_with(lines, "#"), pa.scalar("", pa.large_string()), lines)
            if pc.max(pc.utf8_length(lines)).as_py() > MAX_WIDTH:
                raise InputError(f"a line is longer than the limit of {MAX_WIDTH:,} for fixed columns.")
            if pc.any(pc.match_substring(lines, "\t")).as_py():
                raise InputError("it has tabs, so its columns are not fixed. Leave out --input-format.")
            yield lines
