"""Points, lines and polygons on the sphere. `Edges` says how edges run, and what a ring encloses."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from joiner import oriented_boxes, sphere
from joiner.boxes import Candidates
from joiner.kernels import arcs
from joiner.kernels.arcs import Arcs, Coverage, Edges

PREDICATES = {
    "st_intersects": None,
    "st_contains": (False, Coverage.CONTAINED),
    "st_within": (True, Coverage.CONTAINED),
    "st_covers": (False, Coverage.COVERED),
    "st_covered_by": (True, Coverage.COVERED),
}
"""For each, whether the right is the outer shape, and how it must at least cover the other."""
# Covers the rounding of a centre on its way to degrees and back.
_CAP_SLACK_DEG = 1e-11
_SAMPLED_ROWS = 128
# With fewer candidates for each row, testing them all costs less than a tree.
_MANY_PER_ROW = 16


class Caps(NamedTuple):
    ra_deg: np.ndarray
    dec_deg: np.ndarray
    radius_deg: np.ndarray
    flaws: np.ndarray
    """For each row, the sum of its `arcs.Flaw`s."""


class Geographies:
    """`wkb` and its `offsets` are empty for a single point. The others' RA and Dec are not used."""

    def __init__(
        self,
        ra_deg: np.ndarray,
        dec_deg: np.ndarray,
        wkb: np.ndarray,
        offsets: np.ndarray,
        edges: Edges = Edges.GREAT_CIRCLES,
    ) -> None:
        self._edges = edges
        self._points, self._wkb, self._offsets = sphere.Sources(ra_deg, dec_deg), wkb, offsets
        self.all_points, self.are_points = not len(wkb), np.diff(offsets) == 0

    @cached_property
    def _arcs(self) -> Arcs:
        return Arcs(self._wkb, self._offsets, sphere.unit_vectors(*self._points[:2]), self._edges)

    def anchors(self) -> np.ndarray:
        """A unit vector on each shape. Shapes are no farther apart than their anchors."""
        return self._arcs.caps()[2]

    def caps(self) -> Caps:
        """Circles that hold the shapes. A point is its own."""
        centres, chords, _, flaws = self._arcs.caps()
        ra, dec = np.where(self.are_points, self._points[:2], sphere.ra_dec_deg(centres))
        radii_deg = sphere.angles_deg(chords) + _CAP_SLACK_DEG * ~self.are_points
        return Caps(ra % 360, dec, radii_deg, flaws)

    @cached_property
    def boxes_along(self) -> np.ndarray:
        """The oriented boxes of the shapes, in space."""
        return arcs.oriented_boxes(self._arcs)

    def oriented_wkb(self) -> tuple[np.ndarray, np.ndarray]:
        """The bytes and offsets of the same shapes with `Edges.ORIENTED`, which hold in any frame."""
        return self._arcs.oriented_wkb()

    def separations_deg(
        self, right: "Geographies", i: np.ndarray, j: np.ndarray, limit_deg: np.ndarray | float
    ) -> np.ndarray:
        """Between the nearest points of each pair. Beyond the limit one may be infinite."""
        limits = np.broadcast_to(np.radians(limit_deg) * (1 + 1e-9), len(i))
        chords = arcs.chords(self._arcs, right._arcs, i, j, limits)
        found = np.where(np.isinf(chords), chords, sphere.angles_deg(chords))
        points = np.flatnonzero(self.are_points[i] & right.are_points[j])
        found[points] = sphere.separations_of(self._points, right._points, i[points], j[points])
        return found

    def holds(self, predicate: str, right: "Geographies", i: np.ndarray, j: np.ndarray) -> np.ndarray:
        if (rule := PREDICATES[predicate]) is None:
            return np.asarray(arcs.chords(self._arcs, right._arcs, i, j, np.zeros(len(i))) == 0)
        swaps, least = rule
        sides = (right._arcs, self._arcs, j, i) if swaps else (self._arcs, right._arcs, i, j)
        return np.asarray(arcs.coverages(*sides) >= least.value)


def candidate_pairs(
    shapes: Sequence[Geographies],
    caps: Sequence[sphere.Sources],
    reaches_deg: Sequence[np.ndarray | float],
    index: str,
) -> Candidates:
    """At least the pairs of two sides that are in reach. Each of the `caps` holds a shape and its reach."""
    has_layers = all(side.layers is not None for side in caps)
    if index != "auto" or has_layers or not _are_crowded(caps):
        return sphere.candidate_pairs(caps[0], caps[1], index)
    boxes = (
        oriented_boxes.grown(side.boxes_along, np.radians(np.minimum(reach_deg, 180)))
        for side, reach_deg in zip(shapes, reaches_deg, strict=True)
    )
    return oriented_boxes.overlapping(*boxes)


def _are_crowded(caps: Sequence[sphere.Sources]) -> bool:
    """Whether a sample says that the overlaps of the caps far outnumber them."""
    left_rows, right_rows = (len(side.ra_deg) for side in caps)
    if min(left_rows, right_rows) <= _MANY_PER_ROW:
        return False
    samples = []
    for side in caps:
        rows = slice(None, None, len(side.ra_deg) // _SAMPLED_ROWS + 1)
        radii_deg = np.broadcast_to(side.reach_deg, len(side.ra_deg))[rows]
        samples.append((sphere.unit_vectors(side.ra_deg[rows], side.dec_deg[rows]), np.radians(radii_deg)))
    (left, left_radii), (right, right_radii) = samples
    chords = np.linalg.norm(left[:, :, None] - right[:, None], axis=0)
    overlap = chords <= left_radii[:, None] + right_radii
    # In a self-join each sampled row meets itself, which says nothing of the others.
    np.fill_diagonal(overlap, False)
    share = overlap.mean()
    return bool(share * left_rows * right_rows > _MANY_PER_ROW * (left_rows + right_rows))
