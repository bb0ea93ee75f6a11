"""The steps of a link by key: equal values meet in a bucket, and each meeting is a pair."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner.boxes import BATCH_PAIRS, Candidates, members_of_ranges, runs_within
from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io.columns import plain_types
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.store.linking import link_stages
from skyjoin.store.writes import cells
from skyjoin.tables.stored import as_stored
from skyjoin.tables.tiled import ID, KEY
from tiler import ranges


@plan_value
class KeyLink(cells.Write):
    columns: tuple[tuple[str, str], ...]
    """Each key's column in either table."""
    changed: tuple[tuple[int, ...], ...]
    """Each table's ranges of keys whose rows are new."""

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"keys": Stage(keys), "equate": Stage(equate), "cells": Stage(cells.cells)}


def equal_pairs(left: np.ndarray, right: np.ndarray) -> Candidates:
    """Every (i, j) for which left[i] == right[j], in bounded batches, by j.

    >>> [(i.tolist(), j.tolist()) for i, j in equal_pairs(np.array([7, 5, 7]), np.array([7, 9]))]
    [([0, 2], [0, 0])]
    """
    order = np.argsort(left, kind="stable")
    first = np.searchsorted(left[order], right)
    counts = np.searchsorted(left[order], right, side="right") - first
    for run in runs_within(counts, 4 * BATCH_PAIRS):
        if counts[run].any():
            rows, places = members_of_ranges(first[run], counts[run])
            yield order[places], rows + run.start


def keys(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """Values are compared as text, so that 7 meets 7.0 and "7". A missing one meets nothing."""
    if link_stages.is_stale(job, split):
        yield from link_stages.withdrawn(job, split, blocks)
        return
    source = job.plan.sources[split.source]
    names = [key[split.source] for key in job.operation(KeyLink).columns]
    for _, batch, _ in as_stored(source).rows_of(split, sorted(set(names)), job.plan.budget.batch_bytes):
        for name in names:
            batch = batch.filter(pc.invert(pc.is_null(batch[name], nan_is_null=True)))
        text = _end_to_end([_as_text(batch[name]) for name in names])
        keyed = pa.record_batch({KEY: batch[KEY], ID: batch[ID], "value": text})
        buckets = messaging.buckets_of([text], job.plan.buckets)
        yield from messaging.addressed("equate", SIDE_KINDS[split.source], buckets, keyed)


def _end_to_end(texts: list[pa.Array]) -> pa.Array:
    """One text for several keys. Their lengths come first, so that `ab`, `c` differs from `a`, `bc`."""
    lengths = [pc.binary_length(text).cast(text.type) for text in texts[:-1]]
    return pc.binary_join_element_wise(*lengths, *texts, pa.scalar(",", texts[0].type))


def _as_text(column: pa.Array) -> pa.Array:
    text = plain_types.as_type(column, pa.field("", column.type), pa.large_string())
    if not pa.types.is_floating(column.type):
        return text
    # Arrow prints a large whole number with an exponent.
    values = arrays.numbers(column).astype(np.float64)
    is_whole = (values == np.round(values)) & (np.abs(values) < 2**63)
    return pc.if_else(
        is_whole, pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(text.type), text
    )


def equate(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """A pair that has no row in a changed cell is in the link already."""
    changed = [np.array(some, np.int64) for some in job.operation(KeyLink).changed]
    chunk_bytes = job.plan.budget.held_bytes // 2
    for left in inbox[SIDE_KINDS[0]].chunks(chunk_bytes):
        coded = left["value"].dictionary_encode()
        for right in inbox[SIDE_KINDS[1]].chunks(chunk_bytes):
            codes = pc.index_in(right["value"], coded.dictionary).fill_null(-1)
            for rows in equal_pairs(arrays.numbers(coded.indices), arrays.numbers(codes)):
                ends = [
                    np.stack([arrays.numbers(side[name])[own] for name in (KEY, ID)])
                    for side, own in zip((left, right), rows, strict=True)
                ]
                is_new = ranges.holds(changed[0], ends[0][0]) | ranges.holds(changed[1], ends[1][0])
                new_ends = [list(end[:, is_new]) for end in ends]
                yield from link_stages.dealt(job, cells.ROWS, new_ends, np.zeros(is_new.sum()))
