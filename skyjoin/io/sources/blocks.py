"""A block of rows. Text and typed formats look alike from here on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.errors import UsageError
from skyjoin.io.columns.tags import DECIMAL, tag
from skyjoin.io.sources.source import Source
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text import writer as text_writer
from skyjoin.io.text.fields import Fields
from skyjoin.io.text.records import Fault


@dataclass
class Block(ABC):
    schema: pa.Schema
    ids: np.ndarray
    lines: np.ndarray
    """Each row's line or, in a typed format, its row, counted from 0 in the split."""
    line_count: int
    faults: list[Fault]
    """Rows that could not be cut into fields, and are not among the others."""

    def __len__(self) -> int:
        return len(self.ids)

    @abstractmethod
    def column(self, name: str) -> pa.Array:
        """As it is in the file."""

    @abstractmethod
    def payload(self, names: Sequence[str]) -> pa.Array:
        """Those columns, in file order, as the one column that travels with the rows."""

    @abstractmethod
    def printed(self, rows: np.ndarray) -> list[str]: ...

    @abstractmethod
    def take(self, rows: np.ndarray) -> "Block":
        """A copy of some rows, with no faults."""

    def _with_only(self, rows: np.ndarray) -> "Block":
        return replace(self, ids=self.ids[rows], lines=self.lines[rows], faults=[])

    def spans(self, name: str) -> Spans | None:
        """A column of text, for a scan. None for any other."""
        column = self.column(name)
        return Spans.of(column) if arrays.is_text(column.type) else None

    def typed(self, name: str) -> pa.Array:
        return self.column(name)

    def typed_rows(self, name: str, rows: np.ndarray) -> pa.Array:
        """Some rows of a typed column, in ascending order. What the others hold does not matter."""
        return self.typed(name) if len(rows) == len(self) else self.typed(name).take(rows)

    def has_commas(self, name: str) -> bool:
        return has_decimal_comma(self.schema.field(name))

    def floats(self, name: str, comma_is_decimal: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The values, with NaN where there is none, and the rows that hold something other than a number."""
        if text := self.spans(name):
            return text_numbers.floats(text, comma_is_decimal or self.has_commas(name))
        return arrays.numbers(self.column(name).cast(pa.float64(), safe=False)), np.zeros(0, np.int64)


def has_decimal_comma(column: pa.Field) -> bool:
    return tag(column, DECIMAL) == ","


def parsed(text: Spans, column: pa.Field, name: str) -> pa.Array:
    """Only a type that was taken from the first rows can turn out wrong."""
    try:
        return text_numbers.typed(text, column.type, has_decimal_comma(column))
    except pa.ArrowInvalid as error:
        raise UsageError(f"{name} is not all numbers ({error}). to_number() skips the rest.") from None


@dataclass
class TextBlock(Block):
    fields: Fields
    delimiter: str

    def column(self, name: str) -> pa.Array:
        return self.fields.text(self.schema.get_field_index(name))

    def spans(self, name: str) -> Spans:
        return self.fields.spans(self.schema.get_field_index(name))

    def typed(self, name: str) -> pa.Array:
        return parsed(self.spans(name), self.schema.field(name), name)

    def typed_rows(self, name: str, rows: np.ndarray) -> pa.Array:
        text = self.spans(name)
        return parsed(text if len(rows) == len(self) else text.take(rows), self.schema.field(name), name)

    def payload(self, names: Sequence[str]) -> pa.Array:
        columns = [self.schema.get_field_index(name) for name in names]
        return self.fields.rows(columns) if columns else pa.nulls(len(self))

    def printed(self, rows: np.ndarray) -> list[str]:
        return _printed([self.payload(self.schema.names).take(rows)], self.delimiter)

    def take(self, rows: np.ndarray) -> Block:
        fields = Fields.of(arrays.copy_rows(self.payload(self.schema.names), rows), len(self.schema))
        return replace(self, fields=fields)._with_only(rows)


@dataclass
class TypedBlock(Block):
    batch: pa.RecordBatch

    def column(self, name: str) -> pa.Array:
        return self.batch[name]

    def payload(self, names: Sequence[str]) -> pa.Array:
        return _side_by_side({name: self.batch[name] for name in names}, len(self))

    def printed(self, rows: np.ndarray) -> list[str]:
        plain = [pa.field(name, self.batch[name].type) for name in self.batch.schema.names]
        return _printed([text_writer.printable(self.batch[one.name].take(rows), one) for one in plain], "\t")

    def take(self, rows: np.ndarray) -> Block:
        return replace(self, batch=self.batch.take(rows))._with_only(rows)


def _side_by_side(columns: dict[str, pa.Array], rows: int) -> pa.Array:
    return pa.StructArray.from_arrays(list(columns.values()), list(columns)) if columns else pa.nulls(rows)


def _printed(parts: list[pa.Array], delimiter: str) -> list[str]:
    lines = text_writer.lines(parts, "," if delimiter == "," else "\t").to_pylist()
    return [line[:-1].decode().replace("\t", delimiter) for line in lines]


def payload_type(source: Source, names: Sequence[str]) -> pa.DataType:
    if not names:
        return pa.null()
    if source.is_text:
        return pa.large_binary()
    return pa.struct((name, source.schema.field(name).type) for name in names)
