"""An even sample of a stream of rows whose length is not known."""

import numpy as np
import pyarrow as pa

from skyjoin.engine.shuffle import messaging
from skyjoin.geometry.rows import Rows


class Thinner:
    """Keeps at most about `limit` rows, without their payloads.

    Each gains the columns `stands_for`, a number of rows, and `bytes`, its size with its payload.
    """

    def __init__(self, limit: int) -> None:
        self._limit, self._step = limit, 1
        self._kept: Rows | None = None

    def add(self, rows: Rows, stands_for: float = 1.0) -> None:
        chosen = self._chosen(rows.ids)
        new = rows.take(chosen).with_column("bytes", rows.row_bytes[chosen].astype(np.float64))
        new = new.with_column("payload", pa.nulls(len(new))).with_column(
            "stands_for", np.full(len(new), stands_for)
        )
        self._kept = Rows.joined([self._kept.batch, new.batch]) if self._kept else new
        while len(self._kept) > self._limit:
            self._step *= 2
            self._kept = self._kept.take(self._chosen(self._kept.ids))

    @property
    def rows(self) -> Rows | None:
        kept = self._kept
        return None if kept is None else kept.with_column("stands_for", kept["stands_for"] * self._step)

    def _chosen(self, ids: np.ndarray) -> np.ndarray:
        return np.flatnonzero(messaging.scattered(ids, 1 << 31) < (1 << 31) // self._step)
