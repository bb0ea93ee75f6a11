"""Every catalog goes to the primary's tiles, and each tile weighs its candidates."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from joiner import sphere
from joiner.boxes import runs_within
from joiner.pairs import LEFT
from skyjoin import arrays
from skyjoin.criteria.contract import SCORE
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.locating import SideRows
from skyjoin.engine.plan import Stage, Stages
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.operations.associate import candidates, lessons, partners, priors
from skyjoin.operations.associate.candidates import NONE, Candidates
from skyjoin.operations.associate.criterion import Nearby, prior_column
from skyjoin.operations.associate.priors import Prior
from skyjoin.results import stages as results
from skyjoin.results.description import NO_ROW
from tiler.healpix import finest_pixels

PRIMARY, CONTROL = SIDE_KINDS[LEFT], "control"
P_ANY_BINS = 10_000
_ADDED_BYTES = 160


@plan_value
class Weighing(Stages):
    """Its tuples have an entry for each side. The job ships each side's `density` by first pixel, `start`."""

    completeness: tuple[float, ...]
    keeps_best: bool
    least_p_i: float
    control_deg: float
    rows: tuple[int, ...] = ()
    priors: tuple[tuple[Prior, ...], ...] = ()

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"tile": Stage(tile), "weigh": Stage(weigh), "learn": Stage(learn)}


def tile(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    def send(rows: SideRows) -> Iterator[Message]:
        side, placed, unplaced, _ = rows
        if side == LEFT and len(unplaced) and "weigh" in job.plan.steps:
            yield from _weighed(job, Inbox(), unplaced, PRIMARY)
        if len(placed):
            yield from job.router.route(side, placed)
        if side == LEFT and len(placed) and (shift_deg := job.operation(Weighing).control_deg):
            ra, dec = sphere.moved_north(placed["ra"], placed["dec"], shift_deg)
            moved = (
                placed.with_column("ra", ra).with_column("dec", dec).with_column("payload", pa.nulls(len(ra)))
            )
            yield from (message._replace(kind=CONTROL) for message in job.router.route(LEFT, moved))

    return locating.each_side(job, split, blocks, send)


def weigh(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    for kind in (PRIMARY, CONTROL):
        for batch in inbox[kind].chunks(job.plan.budget.held_bytes // 4):
            yield from _weighed(job, inbox, Rows(batch), kind)


def learn(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """Reports the candidates that priors are learnt from, and counts the secure matches with a value."""
    criterion = job.criterion_as(Nearby)
    for batch in inbox[PRIMARY].chunks(job.plan.budget.held_bytes // 4):
        for sides, found, log_weights in _candidates(job, inbox, Rows(batch)):
            p_any, p_i = candidates.probabilities(found, log_weights)
            partnered = np.count_nonzero(np.diff(found.starts, append=len(p_i)) > 1)
            values, counts = {}, {"rows": len(p_any), "partnered": int(partnered)}
            for side, rows in list(enumerate(sides))[1:]:
                secure = _secure_partners(found, side, p_i * p_any[found.members[LEFT]])
                for place in range(len(criterion.priors[side])):
                    name, own = lessons.value_column(side, place), rows[prior_column(place)]
                    values[name] = np.append(own, np.nan)[found.members[side]]
                    counts[name] = int(np.count_nonzero(~np.isnan(own[secure])))
            yield messaging.report("secure", name=list(counts), count=list(counts.values()))
            yield Message(
                DRIVER, 0, lessons.KIND, lessons.of_candidates(sides[LEFT], found, log_weights, values)
            )


def _secure_partners(found: Candidates, side: int, probabilities: np.ndarray) -> np.ndarray:
    """The places of a side's rows, once for each primary row whose counterpart they probably are."""
    has_row = found.members[side] != NONE
    owners, members = found.members[LEFT, has_row], found.members[side, has_row]
    row_count = members.max(initial=0) + 1
    pairs, pair_of = np.unique(owners * row_count + members, return_inverse=True)
    return np.asarray(pairs[np.bincount(pair_of, probabilities[has_row]) >= priors.SECURE] % row_count)


def _candidates(job: Job, inbox: Inbox, primary: Rows) -> Iterator[tuple[list[Rows], Candidates, np.ndarray]]:
    """Each side's rows, the candidates among them, and their log weights."""
    criterion = job.criterion_as(Nearby)
    weighing = job.operation(Weighing)
    for some, nearby in partners.in_batches(job, inbox, primary):
        sides, found = [some, *(one.rows for one in nearby)], candidates.listed(criterion, some, nearby)
        log_weights, log_densities = found.log_bayes.copy(), np.zeros(found.members.shape)
        for side, rows in list(enumerate(sides))[1:]:
            own = np.log(4 * np.pi * _densities(job, side, rows))
            odds = np.log(weighing.completeness[side]) - own
            for place, prior in enumerate(weighing.priors[side] if weighing.priors else ()):
                odds += prior.log_ratios(rows[prior_column(place)])
            log_weights += np.append(odds, 0)[found.members[side]]
            log_densities[side] = np.append(own, 0)[found.members[side]]
        log_shares = -np.log1p(1 / np.maximum(weighing.rows, 1))
        yield sides, found, log_weights + candidates.unrelated(found, log_densities, log_shares)


def _densities(job: Job, side: int, rows: Rows) -> np.ndarray:
    assert job.shipped is not None
    own = slice(*np.searchsorted(job.shipped["side"], [side, side + 1]))
    places = np.searchsorted(job.shipped["start"][own], finest_pixels(rows["ra"], rows["dec"]), side="right")
    return np.asarray(job.shipped["density"][own][places - 1])


def _weighed(job: Job, inbox: Inbox, primary: Rows, kind: str) -> Iterator[Message]:
    weighing = job.operation(Weighing)
    for sides, found, log_weights in _candidates(job, inbox, primary):
        p_any, p_i = candidates.probabilities(found, log_weights)
        bins, counts = np.unique(np.ceil(p_any * P_ANY_BINS).astype(np.int64), return_counts=True)
        yield messaging.report(f"p {kind}", bin=bins, count=counts)
        if kind == PRIMARY:
            partnered = np.diff(found.starts, append=len(p_i)) > 1
            yield messaging.count(
                candidates=len(p_i) - len(p_any),
                likely=int(np.sum(p_any > 0.5)),
                left_unmatched=int(np.sum(~partnered)),
            )
            order, rank = candidates.ranked(found, log_weights)
            kept = (p_i[order] >= weighing.least_p_i) & ((rank == 1) | (not weighing.keeps_best))
            order, rank = order[kept], rank[kept]
            added = {"p_any": p_any[found.members[LEFT, order]], "p_i": p_i[order], "rank": rank, SCORE: rank}
            added |= {f"sep{side + 1}": found.separations[side, order] for side in range(1, len(sides))}
            yield from _results(job, sides, found.members[:, order], added)


def _results(
    job: Job, sides: Sequence[Rows], members: np.ndarray, added: dict[str, np.ndarray]
) -> Iterator[Message]:
    sizes = sum(np.append(rows.payload_bytes, 0)[places] for rows, places in zip(sides, members, strict=True))
    for run in runs_within(np.asarray(sizes) + _ADDED_BYTES, job.plan.budget.batch_bytes):
        columns = {
            "left_id": sides[LEFT].ids[members[LEFT, run]],
            PRIMARY: arrays.copy_rows(sides[LEFT].payload, members[LEFT, run]),
        }
        for side in range(1, len(sides)):
            places = members[side, run]
            columns[f"{SIDE_KINDS[side]}_id"] = np.append(sides[side].ids, NO_ROW)[places]
            columns[SIDE_KINDS[side]] = sides[side].payload.take(pa.array(places, mask=places == NONE))
        columns |= {name: pa.array(values[run], from_pandas=True) for name, values in added.items()}
        yield from results.finish(job, pa.record_batch(columns))
