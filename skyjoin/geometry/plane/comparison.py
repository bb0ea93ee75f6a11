"""The coordinate system in which the sides are compared, and whether sizes are measured on the globe."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from skyjoin.errors import UsageError
from skyjoin.expressions import shapes as shape_functions
from skyjoin.geometry import peek
from skyjoin.geometry.plane import columns as plane_columns
from skyjoin.geometry.plane import heights
from skyjoin.geometry.plane.columns import OffMap, PlaneColumns
from skyjoin.io.columns import crs
from skyjoin.io.columns import names as column_names
from skyjoin.io.sources.source import Source
from skyjoin.settings import InputSettings, Settings, lengths

# A shape that is cut at the antimeridian reaches this far past it, so that the cut is not its boundary.
_SEAM_MARGIN_DEG = 1e-9
_INNER_SIDES = {"within": (0,), "coveredby": (0,), "contains": (1,), "containsproperly": (1,), "covers": (1,)}


class _Side(NamedTuple):
    columns: PlaneColumns
    source: Source
    digit: str
    """What its options end in, for messages."""

    def share_like_degrees(self) -> float | None:
        """Of the first rows with a position, those that could be longitude and latitude."""
        bounds = peek.first_bounds(self.source, self.columns.position)
        return float(np.mean(~plane_columns.cannot_be_degrees(bounds))) if bounds.size else None

    @property
    def is_like_degrees(self) -> bool:
        share = self.share_like_degrees()
        return share is not None and share > 0.5

    @property
    def is_not_like_degrees(self) -> bool:
        """A few bad rows among good ones are only malformed."""
        share = self.share_like_degrees()
        return share is not None and share < 0.5

    @property
    def shows_only_points(self) -> bool:
        position = self.columns.position
        return not isinstance(position, str) or peek.shows_only_points(self.source, position)


class _Question(NamedTuple):
    """What the options ask of the coordinates."""

    predicate: str
    """In lower case, without `st_` or underscores. Empty if none is given."""
    has_distances: bool
    has_sizes: bool
    """Distances, areas, lengths, an intersection, or any function of shapes."""
    limit: lengths.Length | None

    @classmethod
    def of(cls, settings: Settings) -> "_Question":
        predicate = (settings.predicate or "").strip().lower().removeprefix("st_")
        predicate = predicate.replace("_", "").replace("-", "")
        limit = settings.radius if settings.command == "density" else settings.distance
        ranks_by_distance = settings.find != "all" and not settings.by and predicate in ("", "disjoint")
        has_distances = limit is not None or ranks_by_distance
        has_sizes = has_distances or bool(settings.measures or settings.by) or calls_shape_function(settings)
        return cls(predicate, has_distances, has_sizes, None if limit is None else lengths.parse(limit))

    @property
    def is_in_metres(self) -> bool:
        return self.limit is not None and self.limit.unit_m is not None


def calls_shape_function(settings: Settings) -> bool:
    """Whether any option has an expression that measures or cuts shapes."""
    lists = (settings.columns, settings.aggregate, settings.group_by, settings.order_by, settings.on)
    conditions = (settings.where, settings.where1, settings.where2, settings.match_if)
    texts = [*conditions, *(",".join(items or ()) for items in lists)]
    return any(shape_functions.are_called_in(text) for text in texts if text)


def resolve(
    sources: Sequence[Source], settings: Settings, digits: Sequence[str], points_only: bool = False
) -> list[PlaneColumns]:
    """Each side's columns, with how they are brought to the system of the comparison."""
    sides = _compared(sources, settings, digits, points_only)
    given_heights = [given.z for given in settings.inputs]
    if any(given_heights):
        return list(map(heights.with_height, sides, sources, given_heights, digits))
    return sides


def _compared(
    sources: Sequence[Source], settings: Settings, digits: Sequence[str], points_only: bool
) -> list[PlaneColumns]:
    question = _Question.of(settings)
    sides = list(map(_Side, plane_columns.resolve(sources, settings, digits, points_only), sources, digits))
    if any(side.columns.is_in_longitudes for side in sides):
        sides = list(map(_by_longitudes, sides, settings.inputs))
    for side, given in zip(sides, settings.inputs, strict=False):
        plane_columns.refuse_curved_edges(side.source, side.columns, given.edges, side.digit)
    if _are_plain_numbers(sides, settings, question):
        return [side.columns for side in sides]
    sides = [_in_known_system(side, sides, settings) for side in sides]
    target = _target(sides, settings, question)
    on_globe = not settings.planar and (target is None or crs.is_geographic(target))
    by_separation = on_globe and question.has_distances and question.predicate != "disjoint"
    found = []
    for number, side in enumerate(sides):
        own = side.columns
        if on_globe and question.has_sizes:
            _refuse_swapped_axes(side)
        if own.crs and target and not crs.same(own.crs, target):
            crs.conversion(own.crs, target)
            own = replace(own, to_crs=target, off_map=_off_map(number, sides, target, settings, question))
        is_inner = question.predicate == "equals" or number in _INNER_SIDES.get(question.predicate, ())
        found.append(
            replace(
                own,
                on_globe=on_globe,
                seam_margin_deg=0.0 if is_inner or by_separation else _SEAM_MARGIN_DEG,
                is_tiled_on_sphere=by_separation and settings.command != "density",
                keeps_bounds=bool(settings.measures or settings.by),
            )
        )
    return found


def limit_of(text: str, option: str, columns: PlaneColumns) -> float:
    """A distance that the user gave: in degrees of arc on the globe, and otherwise in coordinate units."""
    (number, unit_m), system = lengths.parse(text), columns.compared_crs
    if unit_m is None and columns.on_globe and number:
        raise UsageError(
            f"{option} {text} needs a unit, as in {option} 500m or 2km, since the positions are longitudes "
            "and latitudes. To take them as plain numbers, give --planar."
        )
    if unit_m is None:
        return number
    if columns.on_globe:
        return number * unit_m / metres_per_degree(columns)
    if own_unit_m := system and crs.metres_per_unit(system):
        return number * unit_m / own_unit_m
    if columns.is_in_longitudes:
        raise UsageError(f"--planar takes angles as plain numbers, so {option} {text} can have no unit.")
    raise UsageError(
        f"{option} {text} has a unit, and that of the coordinates is not known. Say which system they are "
        "in with --crs, or give a plain number in their own unit."
    )


def metres_per_degree(columns: PlaneColumns) -> float:
    return float(np.radians(crs.radius_m(columns.compared_crs)))


def _by_longitudes(side: _Side, given: InputSettings) -> _Side:
    """Of a table with both, `lon` and `lat` meet the other side's longitudes, and x and y do not."""
    own = side.columns
    is_open = not (isinstance(own.position, str) or given.x or given.lon)
    if not is_open or (own.crs and not own.is_in_longitudes):
        return side
    position = plane_columns.usual_points(side.source, ("lon", "lat"), side.digit)
    return side._replace(columns=replace(own, position=position)) if position else side


def _are_plain_numbers(sides: Sequence[_Side], settings: Settings, question: _Question) -> bool:
    """Whether the coordinates are compared as they are. Refuses supposed degrees that cannot be so."""
    systems = [side.columns.crs for side in sides if side.columns.crs]
    if not (systems or settings.to_crs or any(side.columns.is_in_longitudes for side in sides)):
        return True
    is_one_system = not settings.to_crs and all(crs.same(one, systems[0]) for one in systems)
    if is_one_system and settings.planar and all(map(crs.is_geographic, systems)):
        return True
    all_in_longitudes = all(map(crs.is_geographic, systems)) and not settings.to_crs
    misfits = [
        side
        for side in sides
        if (side.columns.is_in_longitudes or (all_in_longitudes and not side.columns.crs))
        and side.is_not_like_degrees
    ]
    if not misfits:
        return False
    # GeoJSON is often used for pixels or a local grid, and a predicate needs no units.
    are_all_misfits = is_one_system and len(misfits) == len(sides)
    if are_all_misfits and not question.has_sizes:
        return True
    side = misfits[0]
    if side.columns.crs:
        claim = f"is read as {crs.name(side.columns.crs)}"
    else:
        claim = "declares no coordinate system, and is to be compared as longitude and latitude"
    advice = " To take them as plain numbers, give --planar." if are_all_misfits else ""
    raise UsageError(
        f"{side.source.name} {claim}, but its numbers cannot be degrees. Say which system they are in with "
        f"--crs{side.digit}, or check that x and y are not swapped.{advice}"
    )


def _in_known_system(side: _Side, sides: Sequence[_Side], settings: Settings) -> _Side:
    """A side that declares nothing is in the other's system, unless something says that it is not."""
    other = next((one.columns.crs for one in sides if one.columns.crs), None)
    if side.columns.crs or not (other or settings.to_crs):
        return side
    if other and not settings.to_crs:
        if side.columns.is_in_longitudes:
            fits = not crs.is_not_in_degrees(other) and crs.has_greenwich_meridian(other)
        else:
            fits = not (crs.is_projected(other) and side.is_like_degrees)
        if fits:
            return side._replace(columns=replace(side.columns, crs=other))
    target = crs.checked(settings.to_crs, "--to-crs") if settings.to_crs else str(other)
    raise UsageError(
        f"{side.source.name} declares no coordinate system, and is to be compared in "
        f"{crs.name(target)}. Say what it is in with --crs{side.digit}: for "
        f"longitudes and latitudes, --crs{side.digit} EPSG:4326."
    )


def _target(sides: Sequence[_Side], settings: Settings, question: _Question) -> str | None:
    """None for longitudes and latitudes that are known only by their names."""
    for side in sides:
        if side.columns.crs and crs.is_geocentric(side.columns.crs):
            raise UsageError(
                f"{side.source.name} is in {crs.name(side.columns.crs)}, which is neither geographic nor "
                f"projected. Convert it first, or say what x and y are with --crs{side.digit}."
            )
    systems = [side.columns.crs for side in sides if side.columns.crs]
    if settings.to_crs:
        target = crs.checked(settings.to_crs, "--to-crs")
    elif not systems:
        return None
    elif all(crs.same(one, systems[0]) for one in systems):
        target = systems[0]
    else:
        target = _better_system(sides, systems, question)
    if settings.planar:
        return target
    if question.is_in_metres and not _keeps_scale(target):
        if settings.to_crs or settings.command == "density":
            raise UsageError(
                f"A metre of {crs.name(target)} is not a metre on the ground. Give --to-crs EPSG:4326 to "
                "measure on the Earth, or --planar to measure on this map."
            )
        return crs.in_degrees(target)
    return crs.in_degrees(target) if crs.is_geographic(target) else target


def _better_system(sides: Sequence[_Side], systems: Sequence[str], question: _Question) -> str:
    """Of two that differ."""
    projected = [one for one in systems if crs.is_projected(one)]
    if question.is_in_metres:
        projected = [one for one in projected if _keeps_scale(one)] or projected
    if not question.has_sizes:
        # Every row has a part in this result, and so must be on the map.
        if question.predicate == "disjoint" and projected:
            return crs.in_degrees(projected[0])
        # A point is reprojected exactly and quickly, and an edge is not.
        with_edges = [one for one, side in zip(systems, sides, strict=True) if not side.shows_only_points]
        if len(with_edges) == 1:
            return with_edges[0]
    return (projected or systems)[0]


def _keeps_scale(system: str) -> bool:
    from skyjoin.geometry.plane import projections

    return projections.keeps_scale(system)


def _off_map(
    number: int, sides: Sequence[_Side], target: str, settings: Settings, question: _Question
) -> OffMap:
    """Ground that a map cannot show holds no row of a side that is drawn on that map."""
    if settings.command == "density":
        return OffMap.IGNORED
    if not any(side.columns.crs and crs.same(side.columns.crs, target) for side in sides):
        return OffMap.REFUSED
    chooses = number == (1 if settings.find == "nearest-right" else 0)
    always_has_partner = question.has_distances and question.limit is None and chooses
    return OffMap.TRIMMED if always_has_partner or question.predicate == "disjoint" else OffMap.IGNORED


def _refuse_swapped_axes(side: _Side) -> None:
    position, digit = side.columns.position, side.digit
    if not isinstance(position, str) and all(map(column_names.is_usual, ("lat", "lon"), position)):
        raise UsageError(
            f"{side.source.name}: x is the longitude. Give --x{digit} {position[1]} --y{digit} {position[0]}."
        )
