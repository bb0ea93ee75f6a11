"""What a file format provides.

A typed format is a module with `write` and with either `load`, or `describe`, `cuts` and `read`.
One that is only read may have `convert` instead. One whose tables have `row_groups` also has a
submodule `statistics`. `registry.py` lists the modules.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, cast

import pyarrow as pa

from skyjoin.io.statistics import RowGroup, Sieve

Keywords = tuple[tuple[str, str | bool | int | float], ...]
"""What a table says of itself as a whole, by name."""


class OutsideDescription(NamedTuple):
    """What another file says of a table, as a CDS `ReadMe` does."""

    text: str
    rows: int | None


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about an input. None leaves a matter to the file."""

    header: bool | None = None
    comments: bool | None = None
    """Whether a line of text that starts with `#`, and has a row's number of fields, is a comment."""
    delimiter: str | None = None
    input_format: str | None = None
    table: str | None = None
    """A name, or a number from 1, among the file's tables or layers."""
    encoding: str | None = None
    decimal: str | None = None
    null: tuple[str, ...] | None = None
    position_columns: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    """Those that the user named, which may be none. Unless it is None, a table with a position is sought."""
    with_index: bool = field(default=False, compare=False, repr=False)
    """Whether a frame's index is wanted as a column."""
    has_crs: bool = field(default=False, compare=False, repr=False)
    """Whether the user has named the CRS, so that the file's own need not be known."""
    only_head: bool = field(default=False, compare=False, repr=False)
    """Whether rows may yet be skipped, so that none is read that need not be.

    Of a layer with a spatial index the first rows will do, and for a local file's row groups a rough size.
    """
    sieve: Sieve | None = field(default=None, compare=False, repr=False)
    """What is wanted of such a layer. Other rows may be left out."""
    description: OutsideDescription | None = field(default=None, compare=False)


class TableDescription(NamedTuple):
    schema: pa.Schema
    rows: int
    memory_bytes: int
    """About how large the rows are once read."""
    table: int = 0
    """The reader's own number for the chosen table, handed back to `cuts` and `read`."""
    table_names: tuple[str, ...] = ()
    """Those of all the file's tables, in a format that can hold several."""
    area_deg2: float | None = None
    """The area of sky that the table says it covers."""
    warnings: tuple[str, ...] = ()
    """Sentences for the summary that may mean a mistake, such as that the table is incomplete."""
    keywords: Keywords = ()
    """What the table says of itself as a whole, for a result to keep."""
    must_be_loaded: bool = False
    """Whether tasks cannot read this table in ranges, so that the module's `load` has to."""
    row_groups: int = 0
    """How many it has, in a format that has a `StatisticsReader`."""


class Loaded(NamedTuple):
    schema: pa.Schema
    batches: Iterable[pa.RecordBatch]
    table_names: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    keywords: Keywords = ()
    """All three are as in `TableDescription`."""
    indexed_rows: int = 0
    """The rows of the whole layer, if `only_head` or a `sieve` may have left some out."""


class RangeReader(Protocol):
    """A format of which tasks read ranges of rows, from any storage, in bounded memory."""

    def describe(self, uri: str, options: ReadOptions) -> TableDescription: ...

    def cuts(self, uri: str, table: int, split_bytes: int) -> list[int]:
        """Row numbers from 0 to the row count, about `split_bytes` apart, where reading starts cheaply."""

    def read(
        self, uri: str, table: int, rows: range, columns: Sequence[str], block_bytes: int
    ) -> Iterator[pa.RecordBatch]:
        """Exactly those rows and columns, in that order, with the types that `describe` gave."""


class StatisticsReader(Protocol):
    """A format of ranges that says what each group of its rows can hold."""

    def row_groups(self, uri: str, table: int, columns: Collection[str]) -> list[RowGroup]:
        """All of them, in order, with what is known of those of the `columns` that the file has."""

    def row_bytes(self, uri: str, table: int, kept: Sequence[tuple[int, int]] | None) -> float:
        """About how large a row is once read, in the groups with those starts and stops, or else in all."""


class WholeReader(Protocol):
    """A format that can only be read from its start. The driver reads it once into the work folder."""

    def load(self, path: Path, options: ReadOptions) -> Loaded: ...


class Converter(Protocol):
    """A format whose cells are laid out as loosely as text, and which is therefore read as text."""

    def convert(self, path: Path, options: ReadOptions, text: Path) -> tuple[str, ...]:
        """Write it as CSV in UTF-8, and give the names of all the file's tables, if it can hold several."""


class Writer(Protocol):
    def write(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
        """Write to a new local file. `batches` can be read once; `scratch` is a folder for spills."""


class StreamWriter(Protocol):
    def encoded(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[memoryview]:
        """The file in pieces, each as soon as its rows have come."""


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    reading: Literal["text", "ranges", "whole", "converted", "archive"]
    reader_module: str | None = None
    writer_module: str | None = None
    """Or `module:name`, for a writer that is an object in one."""
    magic: tuple[bytes, ...] = ()
    delimiter: str | None = None
    pattern: bytes | None = None
    """Matches a file's first bytes, whatever its name."""
    needs_shapes: bool = False
    """Whether a result that has none is written with its positions as points."""
    is_lines: bool = False
    """Whether a typed format is stored as lines of text, to which the limit on a line's length applies."""

    is_stream: bool = False
    """Whether a typed format's writer is a `StreamWriter`."""

    @property
    def streams(self) -> bool:
        """Whether rows can go to a pipe as they are ready."""
        return self.is_stream or self.delimiter is not None

    @property
    def has_lines(self) -> bool:
        return self.is_lines or self.reading == "text"

    def converter(self) -> Converter:
        return cast(Converter, import_module(str(self.reader_module), __package__))

    def range_reader(self) -> RangeReader:
        return cast(RangeReader, import_module(str(self.reader_module), __package__))

    def statistics_reader(self) -> StatisticsReader:
        return cast(StatisticsReader, import_module(f"{self.reader_module}.statistics", __package__))

    def whole_reader(self) -> WholeReader:
        return cast(WholeReader, import_module(str(self.reader_module), __package__))

    def stream_writer(self) -> StreamWriter:
        return cast(StreamWriter, import_module(str(self.writer_module), __package__))

    def writer(self) -> Writer:
        module, _, name = str(self.writer_module).partition(":")
        found = import_module(module, __package__)
        return cast(Writer, getattr(found, name) if name else found)
