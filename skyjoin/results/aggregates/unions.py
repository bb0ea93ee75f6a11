"""The aggregate `st_union`. A group's state is the WKB of its shapes, which are united a few at a time.

They are always taken in one order, so that the result does not depend on which task met which.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from joiner import paths, unions, wkb_records
from joiner.boxes import runs_within
from skyjoin import arrays
from skyjoin.errors import InputError

# GEOS needs some forty times the size of the WKB that it unites. A task of the least memory has that room.
BYTES_AT_ONCE = 1_000_000
# A task may use five times the bytes that it holds.
_PEAK_PER_BYTE_HELD = 5
# What an overlay by GEOS was measured to need, for each byte of WKB, and for each ring, line or point.
_OVERLAY_BYTES_PER_BYTE, _OVERLAY_BYTES_PER_PATH = 24, 1200
# The finished union is still to be copied, parsed and written.
_HELD_PER_BYTE_OF_UNION = 2


def of_groups(wkb: pa.Array, counts: np.ndarray, held_bytes: int) -> pa.Array:
    """The union of each run of so many shapes. Each run is in the order of its bytes."""
    wkb, counts = _without_repeats(wkb, counts)
    firsts = np.append(0, np.cumsum(counts))
    group_bytes = np.diff(arrays.bytes_and_offsets(wkb)[1][firsts])
    found = [pa.nulls(0, pa.large_binary())]
    are_large = group_bytes > BYTES_AT_ONCE
    large = np.flatnonzero(are_large)
    for start, stop in zip(np.r_[0, large + 1], np.r_[large, len(counts)], strict=True):
        for run in runs_within(group_bytes[start:stop] + len(wkb_records.EMPTY), BYTES_AT_ONCE):
            first, last = start + run.start, start + run.stop
            found.append(_of_small_groups(wkb[firsts[first] : firsts[last]], counts[first:last]))
        if stop < len(counts):
            members = wkb[firsts[stop] : firsts[stop + 1]]
            from_west = np.argsort(western_edges(members), kind="stable")
            found.append(of_large_group([members.take(from_west)], held_bytes))
    return pa.concat_arrays(found)


def _without_repeats(wkb: pa.Array, counts: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    owners = np.repeat(np.arange(len(counts)), counts)
    is_new = np.ones(len(wkb), bool)
    if len(wkb):
        is_new[1:] = (owners[1:] != owners[:-1]) | arrays.flags(pc.not_equal(wkb[1:], wkb[:-1]))
    # An empty shape adds nothing either.
    is_new &= np.diff(arrays.bytes_and_offsets(wkb)[1]) >= wkb_records.POINT_BYTES
    return wkb.filter(is_new), np.bincount(owners[is_new], minlength=len(counts))


def _of_small_groups(wkb: pa.Array, counts: np.ndarray) -> pa.Array:
    """Distinct points need no GEOS: their union is a multipoint of their own bytes."""
    data, offsets = arrays.bytes_and_offsets(wkb)
    are_points = ~np.isnan(wkb_records.coordinates_of_points(data, offsets)[0])
    owners = np.repeat(np.arange(len(counts)), counts)
    have_others = np.bincount(owners[~are_points], minlength=len(counts)) > 0
    kinds = np.where(have_others | (counts == 0), wkb_records.COLLECTION, wkb_records.MULTIPOINT)
    found = arrays.from_bytes(*wkb_records.collected(data, offsets, counts, kinds))
    is_one_point = ~have_others & (counts == 1)
    found = pc.replace_with_mask(found, is_one_point, wkb.filter(is_one_point[owners]))
    if have_others.any():
        with _explaining_failure():
            united = unions.united(shapely.from_wkb(arrays.numbers(found.filter(have_others))))
        found = pc.replace_with_mask(found, have_others, _as_wkb(united))
    return found


def western_edges(wkb: pa.Array) -> np.ndarray:
    """Each shape's least x. Shapes that are united in this order soon lose the edges that they share."""
    edges = np.empty(len(wkb))
    for run in runs_within(np.diff(arrays.bytes_and_offsets(wkb)[1]), BYTES_AT_ONCE):
        edges[run] = shapely.bounds(shapely.from_wkb(arrays.numbers(wkb[run])))[:, 0]
    return np.nan_to_num(edges)


def of_large_group(from_west: Iterable[pa.Array], held_bytes: int) -> pa.Array:
    """The one union of some batches of shapes."""
    pieces: list[_PartialUnion] = []
    for wkb in _even_batches(from_west):
        [union] = shapely.from_wkb(arrays.numbers(_of_small_groups(wkb, np.array([len(wkb)]))))
        pieces.append(_PartialUnion.of(union))
        # Merging pieces of like size keeps a growing union from being overlaid again for each batch.
        while len(pieces) > 1 and (
            pieces[-2].nbytes <= 2 * pieces[-1].nbytes or _are_too_large(pieces, held_bytes)
        ):
            pieces[-2:] = [_merged(pieces[-2], pieces[-1], held_bytes)]
    while len(pieces) > 1:
        pieces[-2:] = [_merged(pieces[-2], pieces[-1], held_bytes)]
    return pieces[0].as_wkb()


def _even_batches(batches: Iterable[pa.Array]) -> Iterable[pa.Array]:
    """The distinct shapes, cut at places that do not depend on the batches in which they come."""
    held = pa.nulls(0, pa.large_binary())
    for batch in batches:
        held = pa.concat_arrays([held, batch])
        held, _ = _without_repeats(held, np.array([len(held)]))
        while True:
            count = int(np.searchsorted(arrays.bytes_and_offsets(held)[1], BYTES_AT_ONCE))
            if count >= len(held):
                break
            yield held[:count]
            held = held[count:]
    yield held


class _PartialUnion(NamedTuple):
    """A union as its single points, lines and polygons. They stay WKB, which is far smaller than GEOS's."""

    parts: pa.RecordBatch

    @classmethod
    def of(cls, union: shapely.Geometry) -> "_PartialUnion":
        parts = paths.parts_of(np.array([union]))[0]
        west, _, east, _ = shapely.bounds(parts).T
        columns = {
            "wkb": _as_wkb(parts),
            "west": west,
            "east": east,
            "dimension": shapely.get_dimensions(parts).astype(np.int8),
            "paths": 1 + shapely.get_num_interior_rings(parts),
        }
        return cls(pa.record_batch(columns))

    def values(self, name: str) -> np.ndarray:
        return arrays.numbers(self.parts[name])

    @property
    def nbytes(self) -> int:
        return int(self.parts.nbytes)

    @property
    def overlay_bytes(self) -> int:
        """The memory that GEOS needs to overlay it."""
        path_count = self.values("paths").sum()
        return int(_OVERLAY_BYTES_PER_BYTE * self.parts["wkb"].nbytes + _OVERLAY_BYTES_PER_PATH * path_count)

    def as_wkb(self) -> pa.Array:
        """The simplest one shape that holds the parts."""
        if len(self.parts) == 1:
            return self.parts["wkb"]
        dimensions = np.unique(self.values("dimension"))
        # WKB numbers the multipoint, the multilinestring and the multipolygon in turn.
        kind = wkb_records.MULTIPOINT + int(dimensions[0]) if len(dimensions) == 1 else wkb_records.COLLECTION
        data, offsets = arrays.bytes_and_offsets(self.parts["wkb"])
        counts, kinds = np.array([len(self.parts)]), np.array([kind])
        return arrays.from_bytes(*wkb_records.collected(data, offsets, counts, kinds))


def _are_too_large(pieces: list[_PartialUnion], held_bytes: int) -> bool:
    return sum(piece.nbytes for piece in pieces) * _HELD_PER_BYTE_OF_UNION > held_bytes


def _merged(western: _PartialUnion, eastern: _PartialUnion, held_bytes: int) -> _PartialUnion:
    """The union of two pieces. Only the parts along the seam between them are given to GEOS."""
    pieces = [western, eastern]
    are_at_seam = [
        western.values("east") >= eastern.values("west").min(initial=np.inf),
        eastern.values("west") <= western.values("east").max(initial=-np.inf),
    ]
    seams = [
        _PartialUnion(piece.parts.filter(flags)) for piece, flags in zip(pieces, are_at_seam, strict=True)
    ]
    size_bytes = western.nbytes + eastern.nbytes
    peak_bytes = size_bytes + sum(seam.overlay_bytes for seam in seams)
    if _are_too_large(pieces, held_bytes) or peak_bytes > _PEAK_PER_BYTE_HELD * held_bytes:
        raise InputError(
            f"One group's st_union has grown to {size_bytes / 1e6:,.0f} MB of shapes, which are too many to "
            "unite within --memory. Give more --memory or fewer --workers, or make smaller groups with "
            "--group-by."
        )
    with _explaining_failure():
        joined = _PartialUnion.of(
            unions.merged(*(shapely.from_wkb(seam.as_wkb()[0].as_py()) for seam in seams))
        )
    untouched = [piece.parts.filter(~flags) for piece, flags in zip(pieces, are_at_seam, strict=True)]
    return _PartialUnion(pa.concat_batches([*untouched, joined.parts]))


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except shapely.errors.GEOSException as error:
        raise InputError(f"GEOS cannot unite one group's shapes for st_union: {error}") from None


def _as_wkb(geometries: np.ndarray) -> pa.Array:
    return pa.array(shapely.to_wkb(geometries, byte_order=1), pa.large_binary())
