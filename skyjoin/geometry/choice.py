"""The geometry that some position columns belong to. Only that one's libraries are loaded."""

from collections.abc import Sequence
from typing import Any, cast

from skyjoin.geometry.contract import Geometry
from skyjoin.geometry.no_position import NoColumns, NoGeometry
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.sky.columns import SkyColumns

Position = SkyColumns | PlaneColumns | NoColumns


def geometry_of(positions: Sequence[Position]) -> Geometry[Any]:
    if isinstance(positions[0], NoColumns):
        return cast(Geometry[Any], NoGeometry())
    if on_sky := [position for position in positions if isinstance(position, SkyColumns)]:
        from skyjoin.geometry.sky.geometry import Sky

        return Sky(on_sky)
    on_plane = [position for position in positions if isinstance(position, PlaneColumns)]
    if on_plane[0].is_tiled_on_sphere:
        from skyjoin.geometry.globe import Globe

        return Globe(on_plane)
    if on_plane[0].height:
        from skyjoin.geometry.plane.volume import Volume

        return Volume(on_plane)
    from skyjoin.geometry.plane.geometry import Plane

    return Plane(on_plane)
