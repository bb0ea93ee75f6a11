"""An input as tasks see it: its columns, its files, and the splits into which they are cut."""

from collections.abc import Mapping, Sequence
from itertools import compress

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.io import storage
from skyjoin.io.columns.tags import BROUGHT, tag
from skyjoin.io.text.layout import TextLayout
from tiler import ranges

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
    """In a stored table, the start and stop of the file's cell."""
    times: tuple[float, float] | None = None
    constants: tuple[tuple[str, str], ...] = ()
    """Columns that the file's path gives, with their values as text."""
    fills: tuple[str, ...] = ()
    """Values that stand for none."""
    area_deg2: float | None = None
    """The area of sky that the file says it covers."""
    frame: tuple[str, int] | None = None
    """Where only the runner has the rows: its table, and the partition. The file then has a few rows."""

    @property
    def id_count(self) -> int:
        return _IDS_PER_COMPRESSED_PART if self.compression else self.extent + 1


class Stored(msgspec.Struct, frozen=True):
    """What a stored table has besides its leaves."""

    position: tuple[str, str] | None
    time: str | None
    hidden: tuple[str, ...]
    """The columns that the store added."""
    id_count: int
    cell_starts: tuple[int, ...]
    margin_deg: float
    margins: tuple[Part, ...]
    only: bytes | None = None
    """Ranges of keys, outside which no row is read."""
    position_options: tuple[tuple[str, str], ...] = ()
    """Those of its import."""


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    schema_bytes: bytes
    """For text, columns have the string type until a prescan has found better."""
    parts: tuple[Part, ...]
    notes: tuple[str, ...] = ()
    """Facts for the summary."""
    stored: Stored | None = None
    warnings: tuple[str, ...] = ()
    """Facts for the summary that may mean a mistake, such as tables or lines that were left out."""
    other_files: tuple[str, ...] = ()
    """Files that belong to the input and are no part: an archive, sidecars, or a folder's description."""

    @property
    def schema(self) -> pa.Schema:
        return arrays.schema_from(self.schema_bytes)

    @property
    def is_text(self) -> bool:
        return bool(self.parts) and self.parts[0].text is not None

    @property
    def is_in_runner(self) -> bool:
        return bool(self.parts and self.parts[0].frame)

    @property
    def first_uri(self) -> str:
        return self.parts[0].uri if self.parts else ""

    @property
    def memory_bytes(self) -> int:
        return sum(part.memory_bytes for part in self.parts)

    @property
    def hidden(self) -> tuple[str, ...]:
        """The columns that the store added, or that a `SkyCoord` brought."""
        return self.stored.hidden if self.stored else tuple(f.name for f in self.schema if tag(f, BROUGHT))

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
        if self.stored:
            return [self.stored.id_count * number // len(splits) for number in range(1, len(splits))]
        return sorted(split.first_id for split in splits)[1:]

    def with_stored(self, **changes: object) -> "Source":
        stored = self.stored and msgspec.structs.replace(self.stored, **changes)
        return msgspec.structs.replace(self, stored=stored)

    def in_cells(self, only: bytes | None) -> "Source":
        """A stored table with only the rows whose keys are in those ranges."""
        if only is None or not (self.stored and self.parts):
            return self
        near = ranges.overlaps(np.frombuffer(only, np.int64), *np.array([part.keys for part in self.parts]).T)
        return msgspec.structs.replace(self.with_stored(only=only), parts=tuple(compress(self.parts, near)))

    def with_copies(self, new_uris: Mapping[str, str]) -> "Source":
        """With copies in place of some of its files."""

        def copy_of(part: Part) -> Part:
            # A spooled file's version is that of the compressed or recoded one that it came from.
            is_local = not storage.is_remote(part.uri)
            version = f"{storage.local_path(part.uri).stat().st_size}-copy" if is_local else part.version
            return msgspec.structs.replace(part, uri=new_uris[part.uri], version=version)

        parts = tuple(copy_of(part) if part.uri in new_uris else part for part in self.parts)
        return msgspec.structs.replace(self, parts=parts)

    def with_schema(self, schema: pa.Schema) -> "Source":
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
