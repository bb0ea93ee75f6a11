"""Errors about rows. A task knows only where in its split a row is, and the driver words the message."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from skyjoin.criteria.contract import UnusableRowsError
from skyjoin.engine.job import Job
from skyjoin.errors import InputError, SkyjoinError
from skyjoin.io import storage
from skyjoin.io.sources.reading import place_of
from skyjoin.io.sources.source import Split

_SET_ASIDE = "To set such rows aside, give --rejects FILE."


class MalformedRowError(InputError):
    """Its arguments are the source, the part, the split's start, the line in the split, and the reason."""


def worded(error: SkyjoinError, job: Job, splits: Sequence[Split], remedy: str = _SET_ASIDE) -> SkyjoinError:
    """The error with the places of its rows. The `remedy` is that for a malformed row."""
    if isinstance(error, MalformedRowError):
        source, part, start, line, reason = error.args
        place = place_of(job.plan.sources[source].parts[part], start, line)
        end = "" if reason.endswith("?") else "."
        return InputError(f"{place}: {reason}{end} {remedy}")
    if isinstance(error, UnusableRowsError):
        message, *ids = error.args
        return InputError(
            re.sub(
                "<([0-8])>", lambda side: _place_of_id(job, splits, int(side[1]), ids[int(side[1])]), message
            )
        )
    return error


def _place_of_id(job: Job, splits: Sequence[Split], side: int, row_id: int) -> str:
    number = job.plan.sides[side].source
    source = job.plan.sources[number]
    if name := source.name_of_row(row_id):
        return name
    earlier = (one for one in splits if one.source == number and one.first_id <= row_id)
    split = max(earlier, key=lambda one: one.first_id, default=None)
    if split is None or row_id - split.first_id > split.stop - split.start:
        # Hadoop cut this file. An identity is a split's offset plus a count, so the row is no earlier.
        part = max((one for one in source.parts if one.first_id <= row_id), key=lambda one: one.first_id)
        return f"a row of {part.name} after byte {row_id - part.first_id}"
    part = source.parts[split.part]
    if part.frame:
        return place_of(part, 0, row_id - split.first_id)
    if not storage.is_remote(part.uri):
        for block in job.blocks_of(split, job.plan.budget.block_bytes):
            if len(found := np.flatnonzero(block.ids == row_id)):
                return place_of(part, split.start, int(block.lines[found[0]]))
    return f"a row of {part.name} after {'byte' if part.text else 'row'} {split.start}"


def rejects_of(
    split: Split, lines: Sequence[int], reasons: Sequence[str], texts: Sequence[str]
) -> pa.RecordBatch:
    where = {name: np.full(len(lines), getattr(split, name)) for name in ("source", "part", "start")}
    words = {"reason": pa.array(reasons, pa.large_string()), "row": pa.array(texts, pa.large_string())}
    return pa.record_batch(where | {"line": np.array(lines, np.int64)} | words)
