"""How a run's memory is shared out."""

import os
from collections.abc import Sequence
from typing import Self

import msgspec

from skyjoin.engine import machine
from skyjoin.errors import UsageError

_MB = 10**6
DEFAULT_MEMORY_BYTES = 1000 * _MB
BYTES_PER_EXTRA_WORKER = 400 * _MB
# The rest is left for the caller's own tables, and for pages that wait to be written.
_MOST_SHARE_OF_MEMORY = 0.75
# A process with its libraries loaded, and the driver with a sample or a writer's buffers besides.
_WORKER_BYTES, _DRIVER_BYTES = 120 * _MB, 220 * _MB
_LEAST_WORKING_BYTES = 60 * _MB
# A task's peak, as a multiple of the rows that it holds: copies, the index, pairs and results.
_PEAK_PER_BYTE_HELD = 5
_CACHE_SHARE = 0.6
# Larger blocks and tiles are no faster: they fall out of the processor's cache.
_LARGEST_BLOCK_BYTES, _LARGEST_TILE_BYTES = 8 * _MB, 24 * _MB


class Budget(msgspec.Struct, frozen=True):
    workers: int
    held_bytes: int
    """The most rows that a task holds at once."""
    largest_block_bytes: int = _LARGEST_BLOCK_BYTES
    largest_tile_bytes: int = _LARGEST_TILE_BYTES
    most_tiles: int = 1024
    """Beyond so many the shuffle's messages get too small, and tasks divide their tiles themselves."""

    @classmethod
    def of(cls, memory_bytes: int | None, workers: int | None, per_task: bool) -> Self:
        """Memory that is too little for all the workers means fewer workers."""
        workers = workers or _worker_default()
        driver_bytes = 0 if per_task else _DRIVER_BYTES
        least = _WORKER_BYTES + _LEAST_WORKING_BYTES
        if memory_bytes is None:
            memory_bytes = (
                DEFAULT_MEMORY_BYTES if per_task else max(_memory_default(workers), driver_bytes + least)
            )
        if memory_bytes < driver_bytes + least:
            raise UsageError(f"--memory must be at least {(driver_bytes + least) // _MB}MB.")
        sharing = 1 if per_task else min(workers, (memory_bytes - driver_bytes) // least)
        working_bytes = (memory_bytes - driver_bytes) // sharing - _WORKER_BYTES
        return cls(workers if per_task else sharing, working_bytes // _PEAK_PER_BYTE_HELD)

    @classmethod
    def beside_cache(cls, memory_bytes: int | None) -> tuple[Self, int]:
        """The budget of one process that keeps rows between its runs, and how many bytes it may keep."""
        whole = cls.of(memory_bytes, 1, per_task=False)
        # There is no worker, whose share is free too.
        free_bytes = whole.held_bytes * _PEAK_PER_BYTE_HELD + _WORKER_BYTES
        cache_bytes = int(free_bytes * _CACHE_SHARE)
        return cls(1, (free_bytes - cache_bytes) // _PEAK_PER_BYTE_HELD), cache_bytes

    def for_inputs(self, sizes_bytes: Sequence[int]) -> Self:
        """Larger blocks and tiles for large inputs.

        Each block sends a message to each tile, or visits all of a broadcast. That outweighs the cache: with
        the small sizes, 50M × 50M rows take over a quarter longer.
        """
        one_is_large = max(sizes_bytes) > 6 * _LARGEST_TILE_BYTES
        all_are_huge = min(sizes_bytes) > 40 * _LARGEST_TILE_BYTES
        return msgspec.structs.replace(
            self,
            largest_block_bytes=_LARGEST_BLOCK_BYTES * (1 + one_is_large),
            largest_tile_bytes=_LARGEST_TILE_BYTES + _LARGEST_BLOCK_BYTES * all_are_huge,
        )

    @property
    def block_bytes(self) -> int:
        """How much input is read at once."""
        return min(self.held_bytes // 3, self.largest_block_bytes)

    @property
    def tile_bytes(self) -> int:
        """What a plan aims for, leaving room for the sample to be wrong."""
        return min(self.held_bytes * 6 // 10, self.largest_tile_bytes)

    @property
    def batch_bytes(self) -> int:
        """How many results are made at once."""
        return min(self.held_bytes // 12, _LARGEST_BLOCK_BYTES // 2)

    @property
    def pairs_held(self) -> int:
        """How many pairs a task may keep, without their payloads, while it ranks them."""
        return self.held_bytes // 64


def _worker_default() -> int:
    named = os.environ.get("NWORKERS", "").strip()
    if named and not (named.isdecimal() and int(named) > 0):
        raise UsageError(f"NWORKERS={named!r} must be a whole number from 1.")
    return int(named) if named else machine.cores()


def _memory_default(workers: int) -> int:
    wanted_bytes = DEFAULT_MEMORY_BYTES + BYTES_PER_EXTRA_WORKER * max(workers - 2, 0)
    return min(wanted_bytes, int(_MOST_SHARE_OF_MEMORY * machine.memory_bytes()))
