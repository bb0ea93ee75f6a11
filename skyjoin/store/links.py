"""Links: the pairs of two tables, kept twice, so that either table finds its own by key."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from skyjoin.engine.job import Job
from skyjoin.engine.planning import planner
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.errors import UsageError
from skyjoin.io.columns import names as column_names
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.leaves import ID, KEY
from skyjoin.io.sources.source import Source, Split
from skyjoin.store import cells, regions, writing
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import OTHER_ID, OTHER_KEY, PAIRS, Link, Table, serialized
from skyjoin.store.layout.snapshots import Snapshot
from skyjoin.store.work import Work
from skyjoin.store.writing import Cells, Written
from tiler import ranges


def check(snapshot: Snapshot, link: Link) -> None:
    for side, table in enumerate(map(snapshot.table, link.tables)):
        if link.key_columns:
            names = table.schema.names
            key = column_names.named(link.key_columns[side], names, "--on", table.name)
            if key != link.key_columns[side] or pa.types.is_nested(table.schema.field(key).type):
                raise UsageError(
                    f"--on: {table.name} has no column {link.key_columns[side]!r} of plain values."
                )
        elif not table.position:
            raise UsageError(f"{table.name} has no positions. It can be linked with --on KEY.")


def update(commit: Commit, work: Work, link: Link, touched: Sequence[Cells | None]) -> Link:
    """`touched` has each table's changed cells. With None among them, the link is made from scratch."""
    tables = [commit.table(name) for name in link.tables]
    known = [some for some in touched if some is not None]
    if len(known) < len(touched):
        link = link.but(folders=None)
    if link.key_columns:
        stale = [ranges.of(*np.array(some, np.int64).reshape(-1, 2).T) for some in known]
        stale = stale if link.folders else [ranges.EVERYTHING, ranges.NOTHING]
        # A side is read whole only if the other has rows to find partners for.
        fresh = [
            commit.source(tables[side], None if len(stale[1 - side]) else stale[side]) for side in (0, 1)
        ]
        return rewrite(
            commit, work, link, tables, ("keys", "equate"), fresh, stale, (link.key_columns, stale)
        )[0]
    owner = int(link.find == "nearest-right")
    region = regions.within_reach(known[0] + known[1], link.radius_deg) if link.folders else ranges.SKY
    if link.folders and link.find == "one-to-one":
        region = regions.closed(commit, work, tables, region, link.radius_deg)
    sides = [
        regions.bare(commit, table, region if side == owner or link.find == "one-to-one" else ranges.SKY)
        for side, table in enumerate(tables)
    ]
    columns = (*(f"{name}_{side}" for side in "12" for name in (KEY, ID)), "sep_arcsec")
    pairs = regions.spooled(
        work, "xmatch", sides, link.radius_deg, find=link.find, neighbors=link.neighbors, columns=columns
    )
    stale = [region if side == owner else ranges.NOTHING for side in (0, 1)]
    return rewrite(commit, work, link, tables, ("pairs",), [pairs], stale)[0]


def rewrite(
    commit: Commit,
    work: Work,
    link: Link,
    tables: Sequence[Table],
    steps: Sequence[str],
    fresh: Sequence[Source],
    stale: Sequence[np.ndarray],
    details: object = None,
) -> tuple[Link, list[Written]]:
    """Replace the pairs that have a key in its side's `stale` ranges with those that `steps` make of `fresh`.

    The job's targets are the link's two sides, then any object table. Its last two sources are stale pairs.
    """
    sides = [commit.pairs(link, side) if link.folders else _no_pairs(tables, side) for side in (0, 1)]
    plan = work.plan((*steps, "cells"), [*fresh, *map(commit.source, sides, stale)])
    targets = [*sides, *tables[: link.kind == "objects"]]
    with work.runner(plan) as runner:
        written, _ = writing.write(commit, work, runner, plan, planner.splits_for(plan), targets, details)
    return link.but(folders=(written[0].table.folder, written[1].table.folder)), written


def _no_pairs(tables: Sequence[Table], side: int) -> Table:
    own, other = tables[side], tables[1 - side]
    # One exposure may have a million detections.
    ids_per_leaf = (
        max(1, own.ids_per_leaf * own.rows // max(own.rows, other.rows, 1)) if own.rows else own.ids_per_leaf
    )
    name = f"{own.name}-{other.name}"
    return Table(name, serialized(PAIRS), own.leaf_rows, ids_per_leaf, cell_starts=own.cell_starts)


def dealt(job: Job, kind: str, ends: Sequence[Sequence[object]], distance_deg: object) -> Iterator[Message]:
    """Pairs go to both sides of the link. `ends` are each table's keys and identities."""
    for side in (0, 1):
        batch = pa.record_batch([*ends[side], *ends[1 - side], distance_deg], schema=PAIRS)
        yield from job.brief.targets[side].deal(kind, batch)


def is_stale(job: Job, split: Split) -> bool:
    return split.source >= len(job.plan.sources) - 2


def withdrawn(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """Stale pairs are gone from both sides, and their objects with them."""
    for block in blocks:
        ends = [[block.column(name) for name in end] for end in ((KEY, ID), (OTHER_KEY, OTHER_ID))]
        ends = ends[::-1] if split.source == len(job.plan.sources) - 1 else ends
        yield from dealt(job, cells.GONE, ends, np.zeros(len(block)))
        for objects in job.brief.targets[2:]:
            yield from objects.deal(cells.GONE, pa.record_batch(ends[0], [KEY, ID]))


def pairs(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The map step of a link by position."""
    if is_stale(job, split):
        yield from withdrawn(job, split, blocks)
        return
    for block in blocks:
        ends = [[block.column(f"{name}_{side}") for name in (KEY, ID)] for side in "12"]
        yield from dealt(job, cells.ROWS, ends, block.floats("sep_arcsec")[0] / 3600)
