"""What tasks report for the picture: a share of the rows, and their pairs before any filter."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from joiner import sphere
from joiner.pairs import Pairs
from skyjoin import arrays
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, SIDE_KINDS, Message
from skyjoin.geometry.rows import Rows
from skyjoin.operations.match.mode import Mode

ENDS = ("left_x", "left_y", "right_x", "right_y")
APART = "apart"


def is_plotted(ids: np.ndarray, share: float) -> np.ndarray:
    return np.asarray(messaging.scattered(ids, 1 << 30) < share * (1 << 30))


def of_rows(job: Job, side: int, rows: Rows) -> Iterator[Message]:
    if share := job.operation(Mode).plot_share:
        plotted = rows.take(np.flatnonzero(is_plotted(rows.ids, share)))
        x, y = job.geometry.coordinates(plotted)
        yield messaging.report(f"plot_{SIDE_KINDS[side]}", id=plotted.ids, x=x, y=y)


def ends_of(job: Job, left: Rows, right: Rows, pairs: Pairs) -> dict[str, np.ndarray]:
    """The columns that pairs must carry until they are decided."""
    if not job.operation(Mode).plot_share:
        return {}
    if isinstance(criterion := job.criterion.by_position, SkyCriterion):
        points = criterion.ends((left, right), pairs[:2])
        distances = sphere.separation_deg(*points) * criterion.separation.per_degree
    else:
        ends = left.take(pairs.left), right.take(pairs.right)
        points, distances = [axis for rows in ends for axis in job.geometry.coordinates(rows)], pairs.score
    return dict(zip((*ENDS, APART), (*points, distances), strict=True))


def of_pairs(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    if share := job.operation(Mode).plot_share:
        plotted = is_plotted(arrays.numbers(batch["left_id"]), share)
        yield Message(DRIVER, 0, "plot_pairs", batch.select(["left_id", APART, *ENDS]).filter(plotted))
