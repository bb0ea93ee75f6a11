"""How the edges of shapes in longitude and latitude run: straight on the map, or along great circles."""

import msgspec
import pyarrow as pa

from skyjoin.io.columns.tags import EDGES, ORIENTATION, STRAIGHT, tag


class EdgeRule(msgspec.Struct, frozen=True):
    are_straight: bool = False
    are_chosen: bool = False
    """Whether `--edges` said so. If not, a straight edge of over 180° may be meant to go the short way."""
    are_oriented: bool = False
    """Whether a ring of great circles encloses the side on its left, and not the smaller one."""


def of_column(field: pa.Field, chosen: str | None, has_crs: bool) -> EdgeRule:
    """The option decides, and then the file.

    Shapes with a CRS are simple features, whose edges are straight. Those that declare nothing are taken for
    regions of the sky.
    """
    is_curved = tag(field, EDGES) is not None
    is_straight = not is_curved and (has_crs or tag(field, STRAIGHT) is not None)
    if chosen:
        is_straight = chosen == "planar"
    # The winding of straight edges says nothing of the great circles between the same vertices.
    is_oriented = is_curved and not is_straight and tag(field, ORIENTATION) == "counterclockwise"
    return EdgeRule(is_straight, chosen is not None, is_oriented)
