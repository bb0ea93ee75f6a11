"""What a database records about itself, as JSON. These structures are the stored format."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import UsageError, excerpt
from skyjoin.tables.tiled import ID, KEY
from tiler.healpix import FINEST_ORDER, PIXEL_COUNT

FORMAT_VERSION = 2
"""The newest that can be read. A database has the oldest version that can hold it."""
CURRENT, VERSIONS, DATA = (Path(".skyjoin", name) for name in ("current", "versions", "data"))
MANIFEST_FILE, TABLE_FILE = "database.json", "table.json"
ADDED_RA, ADDED_DEC = "_ra", "_dec"
"""ICRS degrees, for a table whose own columns hold the position in another form."""
OTHER_KEY, OTHER_ID, DISTANCE = "other_key", "other_id", "distance_deg"
PAIRS = pa.schema(
    [*((name, pa.int64()) for name in (KEY, ID, OTHER_KEY, OTHER_ID)), (DISTANCE, pa.float64())]
)
"""The columns of a link, as one of its tables sees it."""
QUERY_KEYWORDS = ("select", "from", "where", "into", "as")
BASE_CELLS = tuple(range(0, PIXEL_COUNT, 4**FINEST_ORDER))


class Leaf(msgspec.Struct, frozen=True):
    path: str
    """Within the table's folder."""
    keys: tuple[int, int]
    """The start and stop of the cell that it holds, or whose margin it holds."""
    rows: int
    memory_bytes: int
    checksum: str
    times: tuple[float, float] | None = None


class Table(msgspec.Struct, frozen=True):
    """Rows in cells, sorted by key: a table, or the pairs of a link."""

    name: str
    arrow_schema: bytes
    leaf_rows: int
    """A cell on the sky is split when it has many more rows than this."""
    ids_per_leaf: int
    """The size of each cell past the sky."""
    folder: str = ""
    position: tuple[str, str] | None = None
    """The columns that hold ICRS degrees."""
    position_options: dict[str, str] = {}
    """How the first import found the position, by option name. An append starts from these."""
    time: str | None = None
    margin_deg: float = 0.0
    next_id: int = 0
    cell_starts: tuple[int, ...] = BASE_CELLS
    """They cover the sky. A cell with no rows has no leaf, but may have a margin."""
    leaves: tuple[Leaf, ...] = ()
    margins: tuple[Leaf, ...] = ()

    @property
    def schema(self) -> pa.Schema:
        return arrays.schema_from(self.arrow_schema)

    @property
    def hidden(self) -> tuple[str, ...]:
        """The columns that the store added."""
        return (KEY, ID, *(name for name in self.position or () if name in (ADDED_RA, ADDED_DEC)))

    @property
    def columns(self) -> list[pa.Field]:
        return [field for field in self.schema if field.name not in self.hidden]

    @property
    def rows(self) -> int:
        return sum(leaf.rows for leaf in self.leaves)

    def but(self, **changes: object) -> "Table":
        return msgspec.structs.replace(self, **changes)


class Link(msgspec.Struct, frozen=True):
    kind: Literal["position", "criterion", "key", "objects"]
    tables: tuple[str, str]
    """For objects, the object table comes first."""
    radius_deg: float = 0.0
    find: str = "all"
    neighbors: int | None = None
    key_columns: tuple[str, str] | None = None
    folders: tuple[str, str] | None = None
    """The pairs, sorted by the keys of each table in turn."""
    criterion: dict[str, str | float | tuple[str, ...]] = {}
    """For that kind, the options of `xmatch` besides the radius, by their Python names.

    Since version 2, objects have those of a radius at a redshift.
    """
    finds_motions: bool = False
    """Whether it applies the proper motions that the tables have. Links of version 0.1 do not."""
    on: tuple[str, ...] = ()
    match_if: str | None = None
    """With `on`, the conditions of a link by position or of objects. Since version 2."""
    more_key_columns: tuple[tuple[str, str], ...] = ()
    """The keys of a link by key, after the first. Since version 2."""
    ties: str = "first"
    """As `--ties` gives it. Since version 2."""

    @property
    def all_key_columns(self) -> tuple[tuple[str, str], ...]:
        return (self.key_columns, *self.more_key_columns) if self.key_columns else ()

    @property
    def needs_version_2(self) -> bool:
        is_at_redshifts = self.kind == "objects" and self.criterion
        return bool(
            self.on or self.match_if or self.more_key_columns or self.ties == "all" or is_at_redshifts
        )

    def match_options(self) -> dict[str, Any]:
        """The options of `xmatch`, besides the radius and the conditions, that give the link's pairs."""
        names_motions = any(name.startswith(("pmra", "epoch")) for name in self.criterion)
        return {**self.criterion, "no_motion": not (self.finds_motions or names_motions)}

    def but(self, **changes: object) -> "Link":
        return msgspec.structs.replace(self, **changes)


class Manifest(msgspec.Struct):
    format_version: int = 1
    tables: dict[str, str] = {}
    """Each table's folder."""
    links: list[Link] = []

    def version_needed(self) -> int:
        """A reader of version 1 would take no notice of newer options, and update a link without them."""
        return 2 if any(link.needs_version_2 for link in self.links) else 1

    def folders(self) -> set[str]:
        return {*self.tables.values(), *(folder for link in self.links for folder in link.folders or ())}

    def link_between(self, a: str, b: str) -> Link | None:
        return next((link for link in self.links if link.tables in ((a, b), (b, a))), None)


def serialized(schema: pa.Schema) -> bytes:
    return bytes(schema.serialize().to_pybytes())


def check_name(name: str) -> None:
    """A name is also a folder, and a word in queries."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name) or name.lower() in QUERY_KEYWORDS:
        raise UsageError(
            f"{excerpt(name)} cannot name a table. Use up to 100 letters, digits and _, with no digit first, "
            "and no keyword of queries."
        )
