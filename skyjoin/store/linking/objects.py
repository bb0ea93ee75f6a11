"""Objects: the friends-of-friends groups of a table's detections, each at its members' mean position."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pyarrow as pa

from dedup.ranks import starts_of_runs
from joiner import sphere
from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle import messaging, sorting
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io.columns.tags import ROLE, UNIT, tagged
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.leaves import ID, KEY
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import Link, Table, serialized
from skyjoin.store.linking import link_stages, links, regions
from skyjoin.store.work import Work
from skyjoin.store.writes import cells
from skyjoin.store.writes.writing import Cells
from tiler import healpix, ranges

_SCHEMA = pa.schema(
    [
        *((name, pa.int64()) for name in (KEY, ID, "obj_id")),
        *(tagged(tagged(pa.field(name, pa.float64()), UNIT, "deg"), ROLE, name) for name in ("ra", "dec")),
        ("n_det", pa.int64()),
    ]
)


@plan_value
class Averaging(cells.Write):
    stages: ClassVar = {
        "members": Stage(f"{__name__}:members"),
        "average": Stage(f"{__name__}:average"),
        "cells": cells.STAGE,
    }
    position: tuple[str, str]
    time: str | None


def update(commit: Commit, work: Work, link: Link, touched: Cells | None) -> tuple[Link, Cells | None]:
    """Group anew the detections that the touched cells reach, or all. Gives the cells of changed objects."""
    name, detections = link.tables[0], commit.table(link.tables[1])
    assert detections.position
    if touched is None:
        link, region, table = link.but(folders=None), ranges.SKY, _no_objects(name, detections)
    else:
        region, table = regions.within_reach(touched, link.radius_deg), commit.table(name)
        region = regions.closed(commit, work, [detections], region, link.radius_deg)
    source = regions.bare(commit, detections, region)
    members = regions.spooled(work, "group", [source], link.radius_deg)
    tables, stale = [table.but(next_id=detections.next_id), detections], [ranges.NOTHING, region]
    operation = Averaging(detections.position, detections.time)
    link, written = links.rewrite(commit, work, link, tables, operation, [members], stale)
    commit.manifest.tables[name] = written[-1].table.folder
    return link, None if touched is None else written[-1].touched


def _no_objects(name: str, detections: Table) -> Table:
    return detections.but(
        name=name,
        arrow_schema=serialized(_SCHEMA),
        position=("ra", "dec"),
        position_options={},
        time=None,
        leaves=(),
        margins=(),
    )


def members(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    if link_stages.is_stale(job, split):
        yield from link_stages.withdrawn(job, split, blocks)
        return
    (ra, dec), time = job.operation(Averaging).position, job.operation(Averaging).time
    for block in blocks:
        groups = arrays.numbers(block.column("group_id"))
        times = np.nan_to_num(block.floats(time)[0], nan=np.inf) if time else np.zeros(len(block))
        columns = {"group": groups, "time": times, KEY: block.column(KEY), ID: block.column(ID)}
        batch = pa.record_batch(columns | {"ra": block.floats(ra)[0], "dec": block.floats(dec)[0]})
        yield from messaging.addressed(
            "average", "members", messaging.scattered(groups, job.plan.buckets), batch
        )


def average(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """Members are added up in one order, so that a mean is the same to the bit however it came about."""
    held: list[pa.RecordBatch] = []
    order, held_bytes = ("group", "time", ID), job.plan.budget.block_bytes
    for batch in sorting.sorted_batches(inbox["members"], order, held_bytes, job.scratch):
        # The last group may go on in the next batch.
        groups = arrays.numbers(batch["group"])
        if whole := int(np.searchsorted(groups, groups[-1])):
            yield from _objects(job, pa.concat_batches([*held, batch[:whole]]))
            held = []
        held.append(batch[whole:])
    yield from _objects(job, pa.concat_batches(held))


def _objects(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    groups, ids, ra, dec = (arrays.numbers(batch[name]) for name in ("group", ID, "ra", "dec"))
    first = np.flatnonzero(starts_of_runs(groups))
    sizes = np.diff(first, append=len(batch))
    mean = sphere.ra_dec_deg(np.add.reduceat(sphere.unit_vectors(ra, dec), first, axis=1))
    mean_ra, mean_dec = np.where(sizes == 1, (ra[first] % 360, dec[first]), mean)
    keys = healpix.finest_pixels(mean_ra % 360, mean_dec)
    objects = pa.record_batch([keys, ids[first], ids[first], mean_ra % 360, mean_dec, sizes], schema=_SCHEMA)
    yield from job.operation(cells.Write).targets[2].deal(cells.ROWS, objects)
    own = np.repeat(np.arange(len(first)), sizes)
    distances_deg = sphere.separation_deg(mean_ra[own], mean_dec[own], ra % 360, dec)
    yield from link_stages.dealt(
        job, cells.ROWS, [(keys[own], ids[first][own]), (batch[KEY], ids)], distances_deg
    )
