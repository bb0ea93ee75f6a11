"""A tile's primary rows with their partners in each other catalog, in batches of bounded size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from joiner.boxes import runs_within
from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin.criteria.contract import UnusableRowsError
from skyjoin.engine.job import Job
from skyjoin.engine.planning import sampling
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.rows import Rows

MOST_CANDIDATES = 200_000
"""For one primary row, counting every way to choose among its partners."""
_CANDIDATE_BYTES, _PAIR_BYTES = 400, 64


class CatalogPartners(NamedTuple):
    """One catalog's. The pairs are in order of the primary's rows, then of the partners' identities."""

    rows: Rows
    pairs: Pairs


def in_batches(job: Job, inbox: Inbox, primary: Rows) -> Iterator[tuple[Rows, list[CatalogPartners]]]:
    """The other catalogs are read from the disk again for each part, if all the partners are too many."""
    found: list[CatalogPartners] = []
    budget, room_bytes = job.plan.budget, job.plan.budget.held_bytes // 2
    choices = np.ones(len(primary))
    for side in range(1, len(job.plan.sides)):
        rows, pairs, counts = [sampling.no_rows(job, side).batch], [], np.zeros(len(primary), np.int64)
        held_rows = 0
        for chunk in map(Rows, inbox[SIDE_KINDS[side]].chunks(budget.held_bytes // 3)):
            for batch in job.criterion.pairs(primary, chunk):
                counts += np.bincount(batch.left, minlength=len(primary))
                _refuse_crowds(primary, choices * (counts + 1))
                used, places = np.unique(batch.right, return_inverse=True)
                rows.append(chunk.take(used).batch)
                pairs.append(batch._replace(right=places + held_rows))
                held_rows += len(used)
                room_bytes -= rows[-1].nbytes + _PAIR_BYTES * len(places)
                if room_bytes < 0 and len(primary) > 1:
                    del rows, pairs, found, chunk
                    for some in np.array_split(np.argsort(primary["dec"]), min(len(primary), 4)):
                        yield from in_batches(job, inbox, primary.take(some))
                    return
        choices *= counts + 1
        own, joined = Rows.joined(rows), Pairs.joined(pairs)
        found.append(CatalogPartners(own, joined.where(np.lexsort((own.ids[joined.right], joined.left)))))
    for run in runs_within(choices * _CANDIDATE_BYTES, budget.held_bytes // 2):
        yield Rows(primary.batch[run]), [_of_run(partners, run) for partners in found]


def _of_run(partners: CatalogPartners, run: slice) -> CatalogPartners:
    pairs = partners.pairs.where(slice(*np.searchsorted(partners.pairs[LEFT], [run.start, run.stop])))
    used, places = np.unique(pairs[RIGHT], return_inverse=True)
    return CatalogPartners(partners.rows.take(used), Pairs(pairs.left - run.start, places, pairs.score))


def _refuse_crowds(primary: Rows, choices: np.ndarray) -> None:
    if len(crowded := primary.ids[choices > MOST_CANDIDATES]):
        message = f"<0> has more than {MOST_CANDIDATES:,} candidates. Give a smaller --radius."
        raise UnusableRowsError(message, int(crowded.min()))
