"""Friends-of-friends. Tiles finish the groups that lie wholly inside them, one reducer merges the rest
from identities alone, and a last step labels their rows.

The catalog is both sides of a self-join. Identities are row numbers from 0, and only the left carries rows.
"""

import mmap
import tempfile
from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
import pyarrow as pa

from dedup.groups import Forest
from dedup.ranks import starts_of_runs
from joiner.pairs import LEFT
from skyjoin import arrays
from skyjoin.engine import chunks, locating
from skyjoin.engine.job import Job
from skyjoin.engine.locating import SideRows
from skyjoin.engine.plan import Stage, Stages
from skyjoin.engine.shuffle import messaging, sorting, spill
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.rows import Rows
from skyjoin.io.batches import cut_evenly
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.results import stages as results

_MENTIONS = (("links", "id", "root"), ("parts", "root"))


@plan_value
class Grouping(Stages):
    keeps_only_first: bool

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {
            "tile": Stage(tile),
            "connect": Stage(connect),
            "merge": Stage(merge, is_single=True),
            "label": Stage(label),
        }

    @property
    def numbers_rows(self) -> bool:
        return True


def tile(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    def send(rows: SideRows) -> Iterator[Message]:
        if rows.side == LEFT:
            yield from labelled(
                job, rows.unplaced.batch, rows.unplaced.ids, np.ones(len(rows.unplaced), np.int64)
            )
        if len(rows.placed):
            yield from job.router.route(rows.side, rows.placed)

    return locating.each_side(job, split, blocks, send)


def labelled(job: Job, rows: pa.RecordBatch, first_ids: np.ndarray, sizes: np.ndarray) -> Iterator[Message]:
    """Finish rows, given the identity of each one's first group member and the group's size."""
    is_first = arrays.numbers(rows["id"]) == first_ids
    yield messaging.count(groups=int(is_first.sum()), groups_of_several=int((is_first & (sizes > 1)).sum()))
    columns = {"left_id": rows["id"], "right_id": rows["id"], "left": rows["payload"]}
    batch = pa.record_batch(columns | {"group_id": first_ids + 1, "group_size": sizes})
    batch = batch.filter(is_first) if job.operation(Grouping).keeps_only_first else batch
    for part in cut_evenly(batch, job.plan.budget.batch_bytes, batch.nbytes / max(len(batch), 1)):
        yield from results.finish(job, part)


def connect(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    for left, right in chunks.portions(job, inbox):
        if left:
            yield from _connect(job, left, right or Rows(left.batch.slice(0, 0)))


def _connect(job: Job, left: Rows, right: Rows) -> Iterator[Message]:
    ids, node = np.unique(np.concatenate([left.ids, right.ids]), return_inverse=True)
    left_node, right_node = node[: len(left)], node[len(left) :]
    forest = Forest(np.zeros(len(ids), np.int64))
    # Rows at one position are friends, and one of them can find the others' friends too.
    (i_first, i_twin), (j_first, j_twin) = (_twins(job, rows) for rows in (left, right))
    forest.link(left_node, left_node[i_twin])
    forest.link(right_node, right_node[j_twin])
    for i, j, _ in job.criterion.pairs(left.take(i_first), right.take(j_first)) if len(right) else ():
        forest.link(left_node[i_first[i]], right_node[j_first[j]])
    root = forest.roots(np.arange(len(ids)))
    # All a row's friends are here if its left copy is only here. Other tiles know it by either copy.
    whole, private = np.zeros((2, len(ids)), bool)
    whole[left_node[~left.copied]] = True
    private[right_node[~right.copied]] = True
    is_open = np.zeros(len(ids), bool)
    is_open[root[~whole]] = True
    own_root = root[left_node]
    sizes = np.bincount(own_root[left.home], minlength=len(ids))

    closed = ~is_open[own_root]
    yield from labelled(job, left.batch.filter(closed), ids[own_root[closed]], sizes[own_root[closed]])
    waiting = np.flatnonzero(~closed & left.home)
    rows = (
        left.batch.select(["id", "payload"])
        .take(waiting)
        .append_column("root", pa.array(ids[own_root[waiting]]))
    )
    yield from messaging.addressed(
        "label", "rows", messaging.scattered(ids[own_root[waiting]], job.plan.buckets), rows
    )
    shared = np.flatnonzero(is_open[root] & ~(whole & private) & (root != np.arange(len(ids))))
    yield Message("merge", 0, "links", pa.record_batch({"id": ids[shared], "root": ids[root[shared]]}))
    parts = np.flatnonzero(is_open & (sizes > 0))
    yield Message("merge", 0, "parts", pa.record_batch({"root": ids[parts], "size": sizes[parts]}))


def _twins(job: Job, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are no point's repeat, and for every row the one that it repeats, or itself."""
    if job.criterion.columns(LEFT):
        # Rows at one position may then have different friends.
        return np.arange(len(rows)), np.arange(len(rows))
    x, y = job.geometry.coordinates(rows)
    order = np.argsort(x)
    is_point = job.geometry.are_points(rows)[order]
    is_new = starts_of_runs(x[order], y[order], is_point) | ~is_point
    twin = np.empty(len(rows), np.int64)
    twin[order] = order[is_new][np.cumsum(is_new) - 1]
    return order[is_new], twin


def merge(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """The forest is in a file, whose pages are let go after each chunk."""

    def columns(kind: str, *names: str) -> Iterator[list[np.ndarray]]:
        for batch in inbox[kind].chunks(job.plan.budget.batch_bytes):
            yield [arrays.numbers(batch[name]) for name in names]

    def nodes(kind: str, *names: str) -> Iterator[list[np.ndarray]]:
        for first, second in columns(kind, *names):
            yield [np.searchsorted(ids, first), second]
            pages.madvise(mmap.MADV_DONTNEED)

    with tempfile.TemporaryFile(dir=job.scratch) as file:
        mentioned = chain(*(chain.from_iterable(columns(*names)) for names in _MENTIONS))
        file.writelines(some.data for some in _distinct(job, mentioned))
        file.truncate(3 * file.tell())
        pages = mmap.mmap(file.fileno(), 0)
    ids, steps, sizes = np.frombuffer(pages, np.int64).reshape(3, -1)
    forest = Forest(steps)
    for members, roots in nodes("links", "id", "root"):
        forest.link(members, np.searchsorted(ids, roots))
    for parts, counts in nodes("parts", "root", "size"):
        np.add.at(sizes, forest.roots(parts), counts)
    for parts, roots in nodes("parts", "root", "root"):
        first = forest.roots(parts)
        groups = pa.record_batch({"root": roots, "first": ids[first], "size": sizes[first]})
        yield from messaging.addressed(
            "label", "groups", messaging.scattered(roots, job.plan.buckets), groups
        )


def _distinct(job: Job, columns: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Each identity once, in order."""
    messages, last = (Message("", 0, "ids", pa.record_batch({"id": ids})) for ids in columns), -1
    with spill.sorted_locally(messages, job.scratch) as inboxes:
        for _, inbox in inboxes:
            for batch in sorting.sorted_batches(
                inbox["ids"], ["id"], job.plan.budget.block_bytes, job.scratch
            ):
                ids = arrays.numbers(batch["id"])
                yield ids[np.diff(ids, prepend=last) > 0]
                last = ids[-1]


def label(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    groups = inbox["groups"].whole().sort_by("root")
    roots, first_ids, sizes = (arrays.numbers(groups[name]) for name in ("root", "first", "size"))
    for rows in inbox["rows"].chunks(job.plan.budget.block_bytes):
        group = np.searchsorted(roots, arrays.numbers(rows["root"]))
        yield from labelled(job, rows, first_ids[group], sizes[group])
