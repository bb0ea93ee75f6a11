"""An input as tasks see it: its columns, its files, and the splits into which they are cut."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import msgspec
import pyarrow as pa

from skyjoin import arrays
from skyjoin.io import storage
from skyjoin.io.columns.keywords import Keywords
from skyjoin.io.columns.tags import BROUGHT, tag
from skyjoin.io.text.layout import TextLayout

_IDS_PER_COMPRESSED_PART = 1 << 36


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """One file."""

    name: str
    """As the user knows it."""
    uri: str
    """Where tasks open it, which may be a spooled or uploaded copy."""
    format: str
    extent: int
    """Where the table ends: in bytes for text, and in rows otherwise."""
    memory_bytes: int
    version: str
    """Changes when the file does."""
    first_id: int = 0
    table: int = 0
    text: TextLayout | None = None
    compression: str | None = None
    splittable: bool = True
    keys: tuple[int, int] | None = None
    """In a tiled table, the start and stop of the file's cell."""
    times: tuple[float, float] | None = None
    constants: tuple[tuple[str, str], ...] = ()
    """Columns that the file's path gives, with their values as text."""
    fills: tuple[str, ...] = ()
    """Values that stand for none."""
    area_deg2: float | None = None
    """The area of sky that the file says it covers."""
    frame: tuple[str, int] | None = None
    """Where only the runner has the rows: its table, and the partition. The file then has a few rows."""
    row_groups: int = 0
    """How many it has, in a format that keeps statistics of them."""
    kept: tuple[tuple[int, int], ...] | None = None
    """The start and stop of each row group that is read, if some are skipped."""
    indexed_rows: int = 0
    """If it is a copy of some rows of a layer with a spatial index, how many that layer has."""

    @property
    def is_partial(self) -> bool:
        """Whether it lacks some rows of the user's file."""
        return self.indexed_rows > self.extent

    @property
    def extent_read(self) -> int:
        return self.extent if self.kept is None else sum(stop - start for start, stop in self.kept)

    @property
    def bytes_read(self) -> int:
        """The `memory_bytes` of the rows that are not skipped."""
        if self.kept is None:
            return self.memory_bytes
        return self.memory_bytes * self.extent_read // max(self.extent, 1)

    @property
    def id_count(self) -> int:
        return _IDS_PER_COMPRESSED_PART if self.compression else self.extent + 1


class Source(
    msgspec.Struct,
    frozen=True,
    omit_defaults=True,
    dict=True,
    tag_field="class_name",
    tag=f"{__name__}:Source",
):
    """An input that is plain files. `tables/` has its subclasses, whose tags name them for a plan's JSON."""

    name: str
    schema_bytes: bytes
    """For text, columns have the string type until a prescan has found better."""
    parts: tuple[Part, ...]
    notes: tuple[str, ...] = ()
    """Facts for the summary."""
    warnings: tuple[str, ...] = ()
    """Facts for the summary that may mean a mistake, such as tables or lines that were left out."""
    other_files: tuple[str, ...] = ()
    """Files that belong to the input and are no part: an archive, sidecars, or a folder's description."""
    keywords: Keywords = ()
    """What its files say of the table as a whole."""

    @cached_property
    def schema(self) -> pa.Schema:
        return arrays.schema_from(self.schema_bytes)

    @cached_property
    def findings(self) -> dict[object, Any]:
        """What a planner has worked out about this source and will ask again, under keys of its own."""
        return {}

    @property
    def is_text(self) -> bool:
        return bool(self.parts) and self.parts[0].text is not None

    @property
    def is_in_runner(self) -> bool:
        return bool(self.parts and self.parts[0].frame)

    @property
    def is_for_tasks_alone(self) -> bool:
        """Whether the driver must leave its rows where they are, and neither sample nor broadcast them."""
        return self.is_in_runner

    @property
    def is_read_by_splits(self) -> bool:
        """Whether a task reads just the splits that it is given, so that a runner may fetch those early."""
        return True

    @property
    def first_uri(self) -> str:
        return self.parts[0].uri if self.parts else ""

    @property
    def memory_bytes(self) -> int:
        """About the size of the rows that are read."""
        return sum(part.bytes_read for part in self.parts)

    @property
    def rows_read(self) -> int:
        """For a typed format, the rows that are not skipped."""
        return sum(part.extent_read for part in self.parts)

    @property
    def hidden(self) -> tuple[str, ...]:
        """The columns that are not the user's own, such as those that a `SkyCoord` brought."""
        return tuple(field.name for field in self.schema if tag(field, BROUGHT))

    @property
    def placed_by(self) -> tuple[str, str] | None:
        """The columns of degrees by which an import has placed the rows. Those are final as they are."""
        return None

    @property
    def import_options(self) -> Mapping[str, str]:
        """The options by which that import found the position in its file."""
        return {}

    @property
    def file_names(self) -> list[str]:
        """Every file that belongs to the input."""
        return [*(part.name for part in self.parts), *self.other_files]

    @property
    def visible(self) -> "Source":
        hidden = self.hidden
        return self.with_schema(pa.schema(field for field in self.schema if field.name not in hidden))

    @property
    def numbered_names(self) -> list[str]:
        """In the order that column numbers count: as in the user's file, then the hidden ones."""
        return sorted(self.schema.names, key=self.hidden.__contains__)

    def brought(self, role: str) -> str | None:
        return next((field.name for field in self.schema if tag(field, BROUGHT) == role), None)

    def id_bounds(self, splits: Sequence["Split"]) -> list[int]:
        """Ascending identities that cut the rows into ranges of about one of the `splits` each."""
        return sorted(split.first_id for split in splits)[1:]

    def name_of_row(self, row_id: int) -> str | None:
        """How a message names a row, if its identity alone can tell."""
        return None

    def with_copies(self, new_uris: Mapping[str, str]) -> "Source":
        """With copies in place of some of its files."""

        def copy_of(part: Part) -> Part:
            # A spooled file's version is that of the compressed or recoded one that it came from.
            is_local = not storage.is_remote(part.uri)
            version = f"{storage.local_path(part.uri).stat().st_size}-copy" if is_local else part.version
            return msgspec.structs.replace(part, uri=new_uris[part.uri], version=version)

        parts = tuple(copy_of(part) if part.uri in new_uris else part for part in self.parts)
        return msgspec.structs.replace(self, parts=parts)

    def with_schema(self, schema: pa.Schema) -> Self:
        return msgspec.structs.replace(self, schema_bytes=schema.serialize().to_pybytes())


class Split(msgspec.Struct, frozen=True, array_like=True):
    """A range of a part. As on Hadoop, text has the lines that begin after `start` and not after `stop`.

    A row's identity is its split's `first_id` plus its place in the split, so identities sort in file order.
    """

    source: int
    part: int
    start: int
    stop: int
    first_id: int
