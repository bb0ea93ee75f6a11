"""Matching within part of the sky, and how far a change can be felt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin import arrays, driver
from skyjoin.driver import Session
from skyjoin.io import arrow
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sinks.memory import SpoolSink
from skyjoin.io.sources import opening
from skyjoin.io.sources.source import Source
from skyjoin.operations.registry import operation_of
from skyjoin.settings import Settings
from skyjoin.store.layout.manifest import Table
from skyjoin.store.layout.snapshots import Snapshot
from skyjoin.store.writes.writing import Cells
from skyjoin.tables.tiled import KEY
from tiler import ranges
from tiler.healpix import PIXEL_COUNT

# Past so many rounds, groups run across the sky, and it is quicker to start from scratch.
_MOST_ROUNDS = 24


def spooled(
    session: Session,
    command: str,
    sides: Sequence[Source],
    radius_deg: float,
    criterion: Mapping[str, object] | None = None,
    **options: object,
) -> Source:
    """The result of xmatch or group on stored tables, in the work folder. It may name their added columns."""
    settings = Settings.of(command, {"radius": f"{radius_deg!r}deg", **(criterion or {})})
    settings = replace(settings, **options)  # type: ignore[arg-type]
    path, _ = driver.write(operation_of(settings, len(sides)), sides, session, SpoolSink())
    return opening.open_source(path, ReadOptions(input_format="feather"), session.space)


def bare(snapshot: Snapshot, table: Table, only: np.ndarray | None, columns: Sequence[str] = ()) -> Source:
    """The table with its keys and identities in sight, and only its position, time and those `columns`."""
    source = snapshot.source(table, only)
    kept = [*table.hidden, *(table.position or ()), table.time, *columns]
    fields = (source.schema.field(name) for name in source.numbered_names if name in kept)
    return msgspec.structs.replace(source.with_schema(pa.schema(fields)), added_columns=())


def within_reach(touched: Cells, radius_deg: float) -> np.ndarray:
    return ranges.around_cells([cell for cell in touched if cell[0] < PIXEL_COUNT], radius_deg)


def closed(
    snapshot: Snapshot, session: Session, tables: Sequence[Table], region: np.ndarray, radius_deg: float
) -> np.ndarray:
    """The region, grown row by row until no pair has one end in it and the other outside.

    The pairs are those between two tables, or within one.
    """
    frontier = region
    for _ in range(_MOST_ROUNDS):
        outside = ranges.combined(np.greater, ranges.SKY, region)
        keys = np.concatenate(
            [ranges.NOTHING, *_reached(snapshot, session, tables, outside, frontier, radius_deg)]
        )
        if not len(keys):
            return region
        frontier = ranges.of(keys, keys + 1)
        region = ranges.combined(np.logical_or, region, frontier)
    return ranges.SKY


def _reached(
    snapshot: Snapshot,
    session: Session,
    tables: Sequence[Table],
    outside: np.ndarray,
    frontier: np.ndarray,
    radius_deg: float,
) -> Iterator[np.ndarray]:
    """The keys of the rows outside that have a partner on the frontier."""
    for one, other in zip(tables, tables[::-1], strict=True):
        sides = [bare(snapshot, one, frontier), bare(snapshot, other, outside)]
        if all(side.parts for side in sides):
            found = spooled(session, "xmatch", sides, radius_deg, columns=(f"{KEY}_2",))
            part, block_bytes = found.parts[0], session.budget.block_bytes
            for batch in arrow.read(part.uri, 0, range(part.extent), found.schema.names, block_bytes):
                yield np.unique(arrays.numbers(batch[0]))
