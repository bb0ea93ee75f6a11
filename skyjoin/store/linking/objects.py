"""Objects: the friends-of-friends groups of a table's detections, each at its members' mean position."""

from collections.abc import Iterator, Mapping
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from dedup.ranks import starts_of_runs
from joiner import sphere
from skyjoin import arrays
from skyjoin.criteria.sky.projected import WithinProjectedDistance
from skyjoin.driver import Session
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle import messaging, sorting, spill
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io.columns.tags import ROLE, UNIT, tagged
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings
from skyjoin.store.columns import sites_of, with_site
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import Link, Table, serialized
from skyjoin.store.linking import conditions, link_stages, links, regions
from skyjoin.store.writes import cells
from skyjoin.store.writes.writing import Cells
from skyjoin.tables.tiled import ID, KEY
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
    position: tuple[str, str]
    time: str | None

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"members": Stage(members), "average": Stage(average), "cells": Stage(cells.cells)}


def redshift_options(settings: Settings) -> dict[str, Any]:
    """The options of `group` that give a radius at a redshift. For an angle there are none."""
    if not WithinProjectedDistance.is_wanted(settings, has_shapes=False):
        return {}
    WithinProjectedDistance.check(settings)
    given = {
        "radius": settings.radius,
        "redshift": settings.inputs[0].redshift,
        "cosmology": settings.cosmology,
    }
    return {name: value for name, value in given.items() if value is not None}


def update(commit: Commit, session: Session, link: Link, touched: Cells | None) -> tuple[Link, Cells | None]:
    """Group anew the detections that the touched cells reach, or all. Gives the cells of changed objects."""
    name, detections = link.tables[0], commit.table(link.tables[1])
    assert detections.position
    if link.criterion:
        # A new row at a low redshift may be felt at any angle.
        touched = None
    if touched is None:
        link, region, table = link.but(folders=None), ranges.SKY, _no_objects(commit, name, detections)
    else:
        region, table = regions.within_reach(touched, link.radius_deg), commit.table(name)
        region = regions.closed(commit, session, [detections], region, link.radius_deg)
    rules = conditions.rules_of(commit, link)
    columns = list(chain(*rules.columns)) if rules else []
    source = regions.bare(commit, detections, region, detections.schema.names if link.criterion else columns)
    options = link.criterion | conditions.options_of(link)
    members = regions.spooled(session, "group", [source], link.radius_deg, options)
    tables, stale = [table.but(next_id=detections.next_id), detections], [ranges.NOTHING, region]
    operation = Averaging(detections.position, detections.time)
    link, written = links.rewrite(commit, session, link, tables, operation, [members], stale)
    commit.manifest.tables[name] = written[-1].table.folder
    return link, None if touched is None else written[-1].touched


def _no_objects(commit: Commit, name: str, detections: Table) -> Table:
    """Objects are where their detections are: on the sky, or on the ground."""
    [site] = sites_of(commit.source(detections))
    return detections.but(
        name=name,
        arrow_schema=serialized(pa.schema(with_site(field, site.body, site.crs) for field in _SCHEMA)),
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
    order, held_bytes = ("group", "time", ID), job.plan.budget.block_bytes
    pieces = (
        piece
        for batch in sorting.sorted_batches(inbox["members"], order, held_bytes, job.scratch)
        for piece in _cut_at_ends(batch)
    )
    for group, own in groupby(pieces, itemgetter(0)):
        batches = map(itemgetter(1), own)
        yield from _objects(job, next(batches)) if group is None else _one_object(job, batches)


def _cut_at_ends(batch: pa.RecordBatch) -> Iterator[tuple[int | None, pa.RecordBatch]]:
    """The first and last groups may have more members in other batches. Those between them go by None."""
    groups = arrays.numbers(batch["group"])
    start, stop = np.searchsorted(groups, groups[0], side="right"), np.searchsorted(groups, groups[-1])
    yield int(groups[0]), batch[:start]
    if start < stop:
        yield None, batch[start:stop]
    if start <= stop:
        yield int(groups[-1]), batch[stop:]


def _one_object(job: Job, batches: Iterator[pa.RecordBatch]) -> Iterator[Message]:
    """Its members may be too many to hold, so they wait on the disk for their mean."""
    with spill.sorted_locally(
        (Message("", 0, "members", batch) for batch in batches), job.scratch
    ) as inboxes:
        members = next(inboxes)[1]["members"]
        total, size, first_id = np.zeros((3, 1)), 0, int(next(iter(members))[ID][0].as_py())
        for batch in members.chunks(job.plan.budget.batch_bytes):
            vectors = sphere.unit_vectors(arrays.numbers(batch["ra"]), arrays.numbers(batch["dec"]))
            total, size = np.cumsum(np.hstack([total, vectors]), axis=1)[:, -1:], size + len(batch)
        if size == 1:
            yield from _objects(job, batch)
            return
        objects = _described(np.array([first_id]), np.array([size]), *sphere.ra_dec_deg(total))
        yield from job.operation(cells.Write).targets[2].deal(cells.ROWS, objects)
        for batch in members.chunks(job.plan.budget.batch_bytes):
            yield from _linked(job, objects, np.zeros(len(batch), np.int64), batch)


def _objects(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    groups, ids, ra, dec = (arrays.numbers(batch[name]) for name in ("group", ID, "ra", "dec"))
    first = np.flatnonzero(starts_of_runs(groups))
    sizes = np.diff(first, append=len(batch))
    own = np.repeat(np.arange(len(first)), sizes)
    mean = sphere.ra_dec_deg(np.stack([np.bincount(own, axis) for axis in sphere.unit_vectors(ra, dec)]))
    objects = _described(ids[first], sizes, *np.where(sizes == 1, (ra[first] % 360, dec[first]), mean))
    yield from job.operation(cells.Write).targets[2].deal(cells.ROWS, objects)
    yield from _linked(job, objects, own, batch)


def _described(ids: np.ndarray, sizes: np.ndarray, ra: np.ndarray, dec: np.ndarray) -> pa.RecordBatch:
    return pa.record_batch(
        [healpix.finest_pixels(ra % 360, dec), ids, ids, ra % 360, dec, sizes], schema=_SCHEMA
    )


def _linked(job: Job, objects: pa.RecordBatch, own: np.ndarray, members: pa.RecordBatch) -> Iterator[Message]:
    """`own` is each member's place among the objects."""
    keys, ids, *mean = (arrays.numbers(objects[name])[own] for name in (KEY, ID, "ra", "dec"))
    distances_deg = sphere.separation_deg(
        mean[0], mean[1], arrays.numbers(members["ra"]) % 360, arrays.numbers(members["dec"])
    )
    return link_stages.dealt(job, cells.ROWS, [(keys, ids), (members[KEY], members[ID])], distances_deg)
