"""The candidates that priors are learnt from: those of a bounded random sample of the primary's rows.

The sample is the rows whose positions have the lowest hashes, so that no tiling changes it.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from dedup.ranks import starts_of_runs
from joiner.pairs import LEFT
from skyjoin import arrays
from skyjoin.engine.shuffle import messaging, sorting
from skyjoin.geometry.rows import Rows
from skyjoin.operations.associate.candidates import NONE, Candidates

KIND = "lessons"
# Enough for any prior's few dozen bins, and few enough to go over many times in the driver.
MOST_CANDIDATES, _MOST_BYTES = 300_000, 24_000_000
# No prior makes up for so poor a position.
_LEAST_LOG_SHARE = np.log(1e-8)


def value_column(side: int, place: int) -> str:
    return f"value {side} {place}"


def of_candidates(
    primary: Rows, found: Candidates, log_weights: np.ndarray, values: Mapping[str, np.ndarray]
) -> pa.RecordBatch:
    """A row for each candidate of the primary rows that have a partner. `values` are by `value_column`.

    `catalogs` has a bit for each other catalog in which the candidate has a row.
    """
    owners, starts = found.members[LEFT], found.starts
    has_partners = np.diff(starts, append=len(owners)) > 1
    catalogs = ((found.members[1:] != NONE) << np.arange(len(found.members) - 1)[:, None]).sum(axis=0)
    log_weights = log_weights - np.maximum.reduceat(log_weights, starts)[owners]
    hashes = messaging.buckets_of([primary.batch["ra"], primary.batch["dec"]], 1 << 31)
    columns = {
        "hash": hashes[owners],
        "id": primary.ids[owners],
        "catalogs": catalogs,
        "log_weight": log_weights,
    }
    is_kept = has_partners[owners] & ((catalogs == 0) | (log_weights > _LEAST_LOG_SHARE))
    return _first_by_hash(pa.record_batch({**columns, **values}).filter(is_kept))


def _most_candidates(batch: pa.RecordBatch) -> int:
    return int(min(MOST_CANDIDATES, _MOST_BYTES // (8 * batch.num_columns)))


def _first_by_hash(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The candidates of whole rows, up to the row that fills the sample."""
    batch = batch.take(sorting.order_of(batch, ["hash", "id"]))
    starts = np.flatnonzero(starts_of_runs(arrays.numbers(batch["id"])))
    beyond = starts[starts >= _most_candidates(batch)]
    return batch[: beyond[0]] if len(beyond) else batch


class Sample:
    """Gathers what the tasks report."""

    def __init__(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._held = 0

    def add(self, batch: pa.RecordBatch) -> None:
        self._batches.append(batch)
        self._held += len(batch)
        if self._held > 2 * _most_candidates(batch):
            self._batches = [self.whole()]
            self._held = len(self._batches[0])

    def whole(self) -> pa.RecordBatch:
        return _first_by_hash(pa.concat_batches(self._batches))
