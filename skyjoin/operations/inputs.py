"""Opening a command's inputs: an outline of each, and the region that `--in` keeps of it."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from skyjoin.bounds.regions import Combined, Region, keys_of
from skyjoin.errors import UsageError
from skyjoin.io.sources.outline import Outline, Whole
from skyjoin.io.workspace import Workspace
from skyjoin.runners import registry
from skyjoin.settings import DIGITS, Settings
from skyjoin.tables.opening import outline_of


def regions_of(settings: Settings) -> list[Region | None]:
    """Each side's region. One that several sides share is read once."""
    found: dict[tuple[int, float | None], Region] = {}
    for digit, side in zip(DIGITS, settings.inputs, strict=False):
        if side.in_ is not None and (id(side.in_), side.credible) not in found:
            from skyjoin.bounds.given import region_of

            option = f"--in{digit}" if f"in{digit}" in settings.numbered else "--in"
            found[id(side.in_), side.credible] = region_of(side.in_, option, side.credible)
    return [found.get((id(side.in_), side.credible)) for side in settings.inputs]


def region_files(settings: Settings) -> list[str]:
    """What `--in` was given that may be the name of a file."""
    pending, names = [side.in_ for side in settings.inputs], []
    for given in pending:
        if isinstance(given, str | os.PathLike):
            names.append(os.fspath(given))
        elif isinstance(given, list | tuple):
            pending += given
    return names


def outlines_of(
    settings: Settings, inputs: Sequence[object], space: Workspace, regions: Sequence[Region | None]
) -> list[Outline]:
    """One outline for each side, or just one if both sides read the same thing in the same way."""
    on_cluster = registry.kind_of(settings).is_cluster
    given = [inputs[0], inputs[0]] if len(inputs) == 1 else list(inputs)
    options = [replace(side.read_options(), with_index=settings.with_index) for side in settings.inputs]
    is_same = len(given) == 2 and _is_same(*given)
    if is_same and options[0] == options[1]:
        del given[1]
    if len(given) > 1 and any(
        _is_read_once(one) and sum(_is_same(one, other) for other in given) > 1 for one in given
    ):
        raise UsageError(
            "Standard input or a stream can be read only once, so both sides need the same reading options."
        )
    outlines: list[Outline] = []
    for side, table in enumerate(given):
        if frames := registry.frames_of(settings, [table]):
            outlines.append(Whole(frames.source_of(table, options[side], space)))
        else:
            wanted = _keys_wanted(settings, regions, (0, 1) if is_same else (side,))
            outlines.append(outline_of(table, wanted, options[side], space, on_cluster))
    return outlines


def _is_same(left: object, right: object) -> bool:
    return left is right or (isinstance(left, str) and isinstance(right, str) and left == right)


def _is_read_once(given: object) -> bool:
    return isinstance(given, pa.RecordBatchReader) or (isinstance(given, str) and given == "-")


def _keys_wanted(
    settings: Settings, regions: Sequence[Region | None], sides: Sequence[int]
) -> np.ndarray | None:
    """All that some sides need of a table that is tiled by the position that they use."""
    own = [regions[side] for side in sides]
    if settings.with_index or None in own or any(settings.inputs[side].position_options() for side in sides):
        return None
    return keys_of(Combined(False, tuple(filter(None, own))))
