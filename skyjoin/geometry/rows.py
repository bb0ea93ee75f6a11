"""Located rows as they travel between stages."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from skyjoin import arrays

COPIED = 1
"""The row is in other tiles too, so this one may not hold all its partners."""
HOME = 2
"""Of a row's copies, the one that speaks for it if it stays unmatched."""
LAYER = "layer"

Derived = TypeVar("Derived")


class Rows:
    """A record batch of `id`, `flags`, `payload`, and the columns in which a space keeps positions."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch
        self._derived: dict[object, Any] = {}

    @classmethod
    def of(cls, ids: np.ndarray, payload: pa.Array, positions: Mapping[str, np.ndarray | pa.Array]) -> "Rows":
        flags = np.full(len(ids), HOME, np.uint8)
        return cls(pa.record_batch({"id": ids, "flags": flags, "payload": payload, **positions}))

    @classmethod
    def joined(cls, batches: Sequence[pa.RecordBatch]) -> "Rows":
        return cls(pa.concat_batches(batches) if len(batches) > 1 else batches[0])

    def __len__(self) -> int:
        return len(self.batch)

    def __getitem__(self, column: str) -> np.ndarray:
        return arrays.numbers(self.batch[column])

    def __contains__(self, column: str) -> bool:
        return column in self.batch.schema.names

    @cached_property
    def ids(self) -> np.ndarray:
        return self["id"]

    @cached_property
    def copied(self) -> np.ndarray:
        return np.asarray(self["flags"] & COPIED > 0)

    @property
    def home(self) -> np.ndarray:
        return np.asarray(self["flags"] & HOME > 0)

    @property
    def layers(self) -> np.ndarray | None:
        """Small int32 numbers that a condition gives rows for one search. Two layers have no pair."""
        return self[LAYER] if LAYER in self.batch.schema.names else None

    @property
    def payload(self) -> pa.Array:
        return self.batch["payload"]

    @cached_property
    def row_bytes(self) -> np.ndarray:
        """About how much memory each row takes."""
        sizes = arrays.row_bytes(self.batch.to_struct_array())
        return np.broadcast_to(sizes, len(self))

    @cached_property
    def payload_bytes(self) -> np.ndarray:
        return np.broadcast_to(arrays.row_bytes(self.payload), len(self))

    @cached_property
    def most_payload_bytes(self) -> float:
        return float(self.payload_bytes.max(initial=0))

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(arrays.rows_of(self.batch, rows))

    def with_column(self, name: str, values: np.ndarray | pa.Array) -> "Rows":
        if name not in self:
            return Rows(self.batch.append_column(name, pa.array(values)))
        return Rows(self.batch.set_column(self.batch.schema.get_field_index(name), name, pa.array(values)))

    def without_payload(self) -> "Rows":
        """For a search that copies rows, and needs only their places."""
        return self.with_column("payload", pa.nulls(len(self)))

    def as_copies(self, copied: np.ndarray | bool, home: np.ndarray | bool) -> "Rows":
        """These rows after one more division, in which they may be copied, and only some are at home."""
        flags = (self["flags"] | np.uint8(COPIED) * copied) & (np.uint8(HOME) * home | np.uint8(COPIED))
        return self.with_column("flags", flags)

    def derived(self, build: Callable[["Rows"], Derived]) -> Derived:
        """Something made from these rows once, such as the prepared shapes of a broadcast side."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return self._derived[build]  # type: ignore[no-any-return]
