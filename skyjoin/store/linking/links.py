"""Links: the pairs of two tables, kept twice, so that either table finds its own by key."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin.criteria import registry
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.criteria.sky.motion import Motion
from skyjoin.driver import Session
from skyjoin.errors import UsageError
from skyjoin.io.columns import names as column_names
from skyjoin.io.sources.source import Source
from skyjoin.settings import ERRORS, Settings
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import PAIRS, Link, Table, serialized
from skyjoin.store.layout.snapshots import Snapshot
from skyjoin.store.linking import conditions, regions
from skyjoin.store.linking.key_join import KeyLink
from skyjoin.store.linking.link_stages import PositionLink
from skyjoin.store.writes import cells
from skyjoin.store.writes.writing import Cells, WriteOperation, Written
from skyjoin.tables.tiled import ID, KEY
from tiler import ranges


def criterion_options(settings: Settings) -> dict[str, Any]:
    given = {
        f"{name}{digit}": getattr(side, name)
        for digit, side in enumerate(settings.inputs, 1)
        for name in (*ERRORS, "semiaxes", "pmra", "pmdec", "epoch", "shift", "redshift")
    }
    given |= {"sigma": settings.sigma, "cosmology": settings.cosmology}
    if any(side.redshift for side in settings.inputs):
        # It is no angle, and so takes the place of the link's own radius.
        given["radius"] = settings.radius
    return {name: value for name, value in given.items() if value is not None}


def needs_no_radius(settings: Settings) -> bool:
    return any(getattr(side, name) for side in settings.inputs for name in (*ERRORS, "semiaxes", "redshift"))


def check(snapshot: Snapshot, link: Link) -> None:
    for side, table in enumerate(map(snapshot.table, link.tables)):
        for given in (key[side] for key in link.all_key_columns):
            found = column_names.named(given, table.schema.names, "--on", table.name)
            if found != given or pa.types.is_nested(table.schema.field(found).type):
                raise UsageError(f"--on: {table.name} has no column {given!r} of plain values.")
        if not (link.key_columns or table.position):
            raise UsageError(f"{table.name} has no positions. It can be linked with --on KEY.")
    if link.kind == "position" or link.criterion:
        _criterion_of(snapshot, link)
    conditions.rules_of(snapshot, link)


def motions_of(snapshot: Snapshot, link: Link) -> list[tuple[str, Motion]]:
    """The tables that a link moves by their proper motions, each with how."""
    if link.kind not in ("position", "criterion"):
        return []
    motions = zip(link.tables, _criterion_of(snapshot, link).motions, strict=True)
    return [(name, own) for name, own in motions if own and own.speeds]


def unused_motions(snapshot: Snapshot, link: Link) -> list[str]:
    """A warning for each table that has proper motions which the link cannot apply."""
    if link.kind not in ("position", "criterion"):
        return []
    motions = zip(link.tables, _criterion_of(snapshot, link).motions, strict=True)
    return [f"{name}: not moved, since {own.unused}" for name, own in motions if own and own.unused]


def _criterion_of(snapshot: Snapshot, link: Link) -> SkyCriterion:
    settings = Settings.of("xmatch", {"radius": f"{link.radius_deg!r}deg", **link.match_options()})
    sources = conditions.compared_sources(snapshot, link)
    criterion = registry.criterion_class(settings, on_sky=True, has_shapes=False).of(
        settings, sources, "12", Search()
    )
    assert isinstance(criterion, SkyCriterion)
    return criterion


def update(commit: Commit, session: Session, link: Link, touched: Sequence[Cells | None]) -> Link:
    """`touched` has each table's changed cells. With None among them, the link is made from scratch.

    So is a link by errors or with motions, since a new row may be felt at any distance.
    """
    tables = [commit.table(name) for name in link.tables]
    known = [some for some in touched if some is not None]
    reads_columns = bool(link.criterion or motions_of(commit, link))
    if len(known) < len(touched) or reads_columns:
        link = link.but(folders=None)
    if link.key_columns:
        stale = [ranges.of(*np.array(some, np.int64).reshape(-1, 2).T) for some in known]
        stale = stale if link.folders else [ranges.EVERYTHING, ranges.NOTHING]
        # A side is read whole only if the other has rows to find partners for.
        fresh = [
            commit.source(tables[side], None if len(stale[1 - side]) else stale[side]) for side in (0, 1)
        ]
        operation = KeyLink(link.all_key_columns, tuple(tuple(some.tolist()) for some in stale))
        return rewrite(commit, session, link, tables, operation, fresh, stale)[0]
    owner = int(link.find == "nearest-right")
    region = regions.within_reach(known[0] + known[1], link.radius_deg) if link.folders else ranges.SKY
    if link.folders and link.find == "one-to-one":
        region = regions.closed(commit, session, tables, region, link.radius_deg)
    options = conditions.options_of(link)
    if reads_columns or options:
        options |= link.match_options()
    sides = [
        regions.bare(
            commit,
            table,
            region if side == owner or link.find == "one-to-one" else ranges.SKY,
            table.schema.names if options else (),
        )
        for side, table in enumerate(tables)
    ]
    columns = (*(f"{name}_{side}" for side in "12" for name in (KEY, ID)), "sep_arcsec")
    pairs = regions.spooled(
        session,
        "xmatch",
        sides,
        link.radius_deg,
        options,
        find=link.find,
        neighbors=link.neighbors,
        ties=link.ties,
        columns=columns,
    )
    stale = [region if side == owner else ranges.NOTHING for side in (0, 1)]
    return rewrite(commit, session, link, tables, PositionLink(), [pairs], stale)[0]


def rewrite(
    commit: Commit,
    session: Session,
    link: Link,
    tables: Sequence[Table],
    operation: cells.Write,
    fresh: Sequence[Source],
    stale: Sequence[np.ndarray],
) -> tuple[Link, list[Written]]:
    """Replace the pairs with a key in its side's `stale` ranges with what `operation` makes of `fresh`.

    The job's targets are the link's two sides, then any object table. Its last two sources are stale pairs.
    """
    sides = [commit.pairs(link, side) if link.folders else _no_pairs(tables, side) for side in (0, 1)]
    sources = [*fresh, *map(commit.source, sides, stale)]
    targets = [*sides, *tables[: link.kind == "objects"]]
    written, _ = WriteOperation(commit, operation, sources, targets).run(session)
    return link.but(folders=(written[0].table.folder, written[1].table.folder)), written


def _no_pairs(tables: Sequence[Table], side: int) -> Table:
    own, other = tables[side], tables[1 - side]
    # One exposure may have a million detections.
    ids_per_leaf = (
        max(1, own.ids_per_leaf * own.rows // max(own.rows, other.rows, 1)) if own.rows else own.ids_per_leaf
    )
    name = f"{own.name}-{other.name}"
    return Table(name, serialized(PAIRS), own.leaf_rows, ids_per_leaf, cell_starts=own.cell_starts)
