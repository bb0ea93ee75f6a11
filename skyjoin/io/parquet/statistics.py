"""The statistics of a Parquet file's row groups, from its footer."""

import json
import math
from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from skyjoin.io import faults, storage
from skyjoin.io.columns import geoarrow, uniform_types
from skyjoin.io.parquet import footers
from skyjoin.io.parquet import metadata as parquet_metadata
from skyjoin.io.parquet.covering import CORNERS
from skyjoin.io.parquet.sizes import RowGroupSizes
from skyjoin.io.statistics import KEY, Box, RowGroup

_TIME_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
_ORDERED_TYPES = ("INT", "DECIMAL", "DATE")
_PLAIN_NUMBERS = ("INT32", "INT64", "FLOAT", "DOUBLE")
Path = tuple[str, ...]
"""A column's name, and then those of the members that lead to one of its leaves."""


def row_groups(uri: str, table: int, columns: Collection[str]) -> list[RowGroup]:
    with faults.reading("Parquet"), storage.open_file(uri) as source:
        footer = _Footer(pq.ParquetFile(source, metadata=footers.metadata_of(uri, source)), columns)
    return [footer.row_group(number) for number in range(footer.metadata.num_row_groups)]


def row_bytes(uri: str, table: int, kept: Sequence[tuple[int, int]] | None) -> float:
    with faults.reading("Parquet"), storage.open_file(uri) as source:
        metadata = footers.metadata_of(uri, source) or pq.read_metadata(source)
        counts = (metadata.row_group(number).num_rows for number in range(metadata.num_row_groups))
        numbers = {rows: number for number, rows in enumerate(pairwise(accumulate(counts, initial=0)))}
        wanted = list(numbers.values()) if kept is None else [numbers[rows] for rows in kept]
        return RowGroupSizes(source, metadata).mean_row_bytes(wanted)


class _Footer:
    def __init__(self, file: pq.ParquetFile, columns: Collection[str]) -> None:
        self.metadata = file.metadata
        self._leaves = {tuple(path): leaf for leaf, path in enumerate(file.reader.column_paths)}
        fields = parquet_metadata.stored_fields(file)
        self._fields = {name: fields[name] for name in columns if name in fields}
        self._shapes = [name for name, field in self._fields.items() if geoarrow.encoding_of(field)]
        self._values = [
            path
            for path, leaf in self._leaves.items()
            if path[0] in self._fields
            and path[0] not in self._shapes
            and footers.schema_of(self.metadata).column(leaf).max_repetition_level == 0
            # The member `b` of a struct `a` must not pass for a column called `a.b`.
            and (len(path) == 1 or ".".join(path) not in fields)
        ]
        described = json.loads((self.metadata.metadata or {}).get(b"geo", "{}")).get("columns", {})
        self._coverings = {name: self._covering(described.get(name, {})) for name in self._shapes}

    def _covering(self, description: dict[str, Any]) -> list[Path] | None:
        """The leaves that hold each row's box. None if GeoParquet's description names no four that exist."""
        try:
            paths = [tuple(description["covering"]["bbox"][corner]) for corner in CORNERS]
            return paths if all(path in self._leaves for path in paths) else None
        except (KeyError, TypeError):
            return None

    def row_group(self, number: int) -> RowGroup:
        group = self.metadata.row_group(number)
        extremes = {".".join(path): self._extremes(group, path) for path in self._values}
        boxes = {name: self._box(group, name) for name in self._shapes}
        return RowGroup(
            group.num_rows,
            {name: ends for name, ends in extremes.items() if ends},
            {name: box for name, box in boxes.items() if box},
            self._keys(group, extremes.get(KEY)),
        )

    def _keys(self, group: pq.RowGroupMetaData, ends: tuple[Any, Any] | None) -> tuple[int, int] | None:
        """A row that has no key may still have a position."""
        if not ends or not isinstance(ends[0], int) or self._null_count(group, (KEY,)) != 0:
            return None
        return (ends[0], ends[1] + 1) if ends[0] >= 0 and ends[1] < 1 << 62 else None

    def _null_count(self, group: pq.RowGroupMetaData, path: Path) -> int | None:
        known = group.column(self._leaves[path]).statistics if path in self._leaves else None
        return known.null_count if known is not None and known.has_null_count else None

    def _extremes(self, group: pq.RowGroupMetaData, path: Path) -> tuple[Any, Any] | None:
        """Numbers, dates and times, or the bytes of text, which a writer may have cut inside a character."""
        known = group.column(self._leaves[path]).statistics
        if known is None or not known.has_min_max:
            return None
        logical = known.logical_type.type
        if logical == "TIMESTAMP" and len(path) == 1:
            return self._times(known, path[0])
        if logical == "STRING":
            ends = known.min_raw, known.max_raw
        elif logical in _ORDERED_TYPES or (logical == "NONE" and known.physical_type in _PLAIN_NUMBERS):
            try:
                ends = known.min, known.max
            except OverflowError:
                # Python has no date beyond the year 9999.
                return None
        else:
            return None
        # This also fails for NaN, which old writers took for a value.
        return ends if ends[0] <= ends[1] else None

    def _times(self, known: pq.Statistics, column: str) -> tuple[Any, Any] | None:
        kind = uniform_types.normal_type(self._fields[column].type)
        if not pa.types.is_timestamp(kind):
            return None
        stored = pa.timestamp(_TIME_UNITS[json.loads(known.logical_type.to_json())["timeUnit"]], kind.tz)
        least, greatest = pa.array([known.min_raw, known.max_raw], stored).cast(kind, safe=False)
        return least, greatest

    def _box(self, group: pq.RowGroupMetaData, column: str) -> Box | None:
        return self._own_box(group, column) or self._covered_box(group, column) or self._axes(group, column)

    def _own_box(self, group: pq.RowGroupMetaData, column: str) -> Box | None:
        """That of a GEOMETRY or GEOGRAPHY column."""
        known = group.column(self._leaves[column,]).geo_statistics if (column,) in self._leaves else None
        if known is None:
            return None
        box = known.xmin, known.ymin, known.xmax, known.ymax
        return box if None not in box and all(map(math.isfinite, box)) and box[1] <= box[3] else None

    def _covered_box(self, group: pq.RowGroupMetaData, column: str) -> Box | None:
        paths = self._coverings[column]
        if not paths:
            return None
        shapes_missing = self._null_count(group, (column,)) or 0
        if any((self._null_count(group, path) or 0) > shapes_missing for path in paths):
            # Some shape has no box.
            return None
        corners = self._number_ranges(group, paths)
        if not corners:
            return None
        wests, souths, easts, norths = corners
        if _may_wrap(wests, easts):
            return -math.inf, souths[0], math.inf, norths[1]
        return wests[0], souths[0], easts[1], norths[1]

    def _axes(self, group: pq.RowGroupMetaData, column: str) -> Box | None:
        """GeoArrow's own encodings keep the coordinates in two leaves."""
        paths = [path for axis in "xy" for path in self._leaves if (path[0], path[-1]) == (column, axis)]
        axes = self._number_ranges(group, paths) if len(paths) == 2 else None
        return (axes[0][0], axes[1][0], axes[0][1], axes[1][1]) if axes else None

    def _number_ranges(
        self, group: pq.RowGroupMetaData, paths: Sequence[Path]
    ) -> list[tuple[float, float]] | None:
        ranges = []
        for path in paths:
            ends = self._extremes(group, path)
            if not ends or not isinstance(ends[0], float):
                return None
            if group.column(self._leaves[path]).physical_type == "FLOAT":
                # Not every writer rounds outwards.
                outwards = np.array([-np.inf, np.inf], np.float32)
                ends = tuple(np.nextafter(np.array(ends, np.float32), outwards).tolist())
            ranges.append((ends[0], ends[1]))
        return ranges


def _may_wrap(wests: tuple[float, float], easts: tuple[float, float]) -> bool:
    """Whether some row's box may cross the antimeridian, given the extremes of their xmin and their xmax."""
    is_out_of_order = wests[1] > easts[1] or easts[0] < wests[0]
    is_like_degrees = wests[0] >= -360 and easts[1] <= 360
    return is_out_of_order or (is_like_degrees and wests[1] - easts[0] > 180)
