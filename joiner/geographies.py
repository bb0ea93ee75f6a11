"""Points, lines and polygons on the sphere. `Edges` says how edges run, and what a ring encloses."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from joiner import sphere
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
