"""The point of a shape that is nearest to another shape on the sphere."""

import numpy as np
import shapely

from joiner import wkb_records
from joiner.boxes import runs_within
from joiner.geographies import Geographies
from joiner.kernels.arcs import Edges
from joiner.paths import POINT, Paths

# After so many, the distances of the two halves differ by less than their rounding.
_HALVINGS = 30
_VERTICES_AT_ONCE = 20_000


def on_sphere(shapes: np.ndarray, others: Geographies, other_rows: np.ndarray) -> np.ndarray:
    """The longitudes and latitudes, of shape (shapes, 2), for shapes with edges that are straight on the map.

    No shape may be empty, or hold its partner. The nearest edge is found, and then halved again and again.
    """
    found = np.empty((len(shapes), 2))
    for run in runs_within(shapely.get_num_coordinates(shapes), _VERTICES_AT_ONCE):
        partners = other_rows[run]
        starts, stops = _nearest_edges(Paths.of(shapes[run]), others, partners)
        first_ends = np.stack([starts, stops])
        for _ in range(_HALVINGS):
            middles = (starts + stops) / 2
            to_first_half = _separations_deg(starts, middles, others, partners)
            is_first = (to_first_half <= _separations_deg(middles, stops, others, partners))[:, np.newaxis]
            starts, stops = np.where(is_first, starts, middles), np.where(is_first, middles, stops)
        # A vertex that is the nearest point is given exactly.
        found[run] = np.where(stops == first_ends[1], stops, starts)
    return found


def _nearest_edges(paths: Paths, others: Geographies, partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of one edge of each shape. A point counts as an edge of no length."""
    points = np.flatnonzero(paths.kind_of_path[paths.path_of_vertex] == POINT)
    firsts, lasts = np.r_[paths.edges, points], np.r_[paths.edges + 1, points]
    owners = paths.shape_of_path[paths.path_of_vertex[firsts]]
    starts, stops = paths.vertices[firsts], paths.vertices[lasts]
    order = np.lexsort((_separations_deg(starts, stops, others, partners[owners]), owners))
    nearest = order[np.searchsorted(owners[order], np.arange(paths.shape_count))]
    return starts[nearest], stops[nearest]


def _separations_deg(
    starts: np.ndarray, stops: np.ndarray, others: Geographies, partners: np.ndarray
) -> np.ndarray:
    edges = Geographies(starts[:, 0], starts[:, 1], *wkb_records.segments(starts, stops), Edges.STRAIGHT)
    return edges.separations_deg(others, np.arange(len(starts)), partners, 180.0)
