"""Which columns give each side's positions, and which criterion compares them."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from skyjoin.criteria import registry
from skyjoin.criteria.conditions.criterion import WithConditions
from skyjoin.criteria.contract import Criterion, Search
from skyjoin.criteria.sky import motion_choice
from skyjoin.geometry.choice import Position
from skyjoin.geometry.plane import columns as plane_columns
from skyjoin.geometry.plane import comparison
from skyjoin.geometry.sky import bodies, earlier_match, footprints
from skyjoin.geometry.sky import finder as sky_finder
from skyjoin.io.sources.source import Source
from skyjoin.settings import Settings


def positions_of(
    settings: Settings, sides: Sequence[Source], digits: Sequence[str], on_sky: bool
) -> Sequence[Position]:
    """`digits` are what each side's options end in, for messages."""
    if on_sky:
        finders = list(map(sky_finder.Finder, sides, settings.inputs, digits))
        column_lists = [source.schema.names for source in sides]
        bodies.check_sizes(settings, sky_finder.sites_of(finders), column_lists, digits)
        positions = sky_finder.resolve(finders)
        for finder, position in zip(finders, positions, strict=True):
            earlier_match.check_reading(finder, position)
        return positions
    return plane_columns.resolve(sides, settings, digits)


def positions_and_criterion(
    settings: Settings, sides: Sequence[Source], digits: Sequence[str], on_sky: bool, search: Search
) -> tuple[Sequence[Position], Criterion]:
    if on_sky:
        settings = _with_shapes_chosen(settings, sides, digits)
        positions = list(positions_of(settings, sides, digits, on_sky))
    else:
        positions = list(comparison.resolve(sides, settings, digits))
    has_shapes = any(isinstance(one.position, str) for one in positions)
    if on_sky and has_shapes:
        # Proper motions apply to a column of points, which must then hold nothing else.
        finders = list(map(sky_finder.Finder, sides, settings.inputs, digits))
        has_shapes = not motion_choice.applies_motions(settings, finders)
    kind = registry.criterion_class(settings, on_sky, has_shapes)
    for side, own in enumerate(positions):
        if (
            on_sky
            and kind.takes_shapes
            and isinstance(own.position, str)
            and settings.inputs[side].in_ is None
        ):
            positions[side] = msgspec.structs.replace(own, points_only=False, make_valid=settings.make_valid)
    if not WithConditions.is_wanted(settings, has_shapes):
        return positions, kind.of(settings, sides, digits, search)
    WithConditions.check(settings)
    return positions, WithConditions.around(kind, settings, sides, digits, search, positions)


def _with_shapes_chosen(settings: Settings, sides: Sequence[Source], digits: Sequence[str]) -> Settings:
    """Of a file with both shapes and two angles, take the shapes, unless the options need points."""
    inputs = list(settings.inputs)
    for side, finder in enumerate(map(sky_finder.Finder, sides, settings.inputs, digits)):
        shapes = _footprints_for_predicate(settings, finder) or finder.position().unused_shapes
        if (
            shapes
            and finder.given.in_ is None
            and registry.criterion_class(settings, True, True).takes_shapes
        ):
            inputs[side] = replace(finder.given, geom=shapes)
    return replace(settings, inputs=tuple(inputs))


def _footprints_for_predicate(settings: Settings, finder: sky_finder.Finder) -> str | None:
    """An archive's table is matched by its centres within a radius, and by its footprints in a predicate."""
    if not settings.predicate or finder.given.position_options():
        return None
    return footprints.column_in(finder.source)
