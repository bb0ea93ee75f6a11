"""From settings and open inputs to a plan that says what is wanted, before any choice of how."""

from collections.abc import Sequence
from typing import NamedTuple

from joiner.plane import PREDICATE_NAMES, predicate_named
from skyjoin import angles
from skyjoin.engine.budget import Budget
from skyjoin.engine.output import columns as output_columns
from skyjoin.engine.plan import Grid, Output, Plan, Side
from skyjoin.errors import UsageError, suggestion
from skyjoin.geometry.contract import Match
from skyjoin.geometry.plane import columns as plane_columns
from skyjoin.geometry.sky import columns as sky_columns
from skyjoin.io.sources.source import Source
from skyjoin.settings import Settings, plain_size

_MAX_PIXELS = 2**31


class Wish(NamedTuple):
    """All that can be checked without opening an input."""

    match: Match
    on_sky: bool
    distance_name: str | None = None
    grid: Grid | None = None


def wish_of(settings: Settings, is_self: bool) -> Wish:
    if settings.neighbors and not settings.find.startswith("nearest"):
        raise UsageError("--neighbors needs --find nearest or nearest-right.")
    if settings.command == "density":
        return Wish(Match(0.0), False, grid=_grid(settings))
    if settings.command == "group" and (settings.radius is None) == (settings.distance is None):
        raise UsageError("Give either --radius, to group on the sky, or --distance, to group on the plane.")
    mode = {"find": settings.find, "neighbors": settings.neighbors or 1, "how": settings.how}
    match = Match(settings.distance, is_self=is_self, index=settings.index, **mode)  # type: ignore[arg-type]
    return (
        _on_sky(settings, match)
        if settings.command == "xmatch" or settings.radius
        else _on_plane(settings, match)
    )


def _on_sky(settings: Settings, match: Match) -> Wish:
    if settings.radius is None and not any(side.err for side in settings.inputs):
        raise UsageError("Give --radius, such as --radius 1arcsec, or position errors with --err.")
    radius = angles.parse_angle(settings.radius, "--radius") if settings.radius is not None else None
    name, scale = (
        ("sep_m", angles.METRES_PER_DEGREE) if radius and radius.in_metres else ("sep_arcsec", 3600.0)
    )
    return Wish(match.but(limit=radius.degrees if radius else None, distance_scale=scale), True, name)


def _on_plane(settings: Settings, match: Match) -> Wish:
    predicate = predicate_named(settings.predicate) if settings.predicate else None
    if settings.predicate and not predicate:
        hint = suggestion("st_" + settings.predicate.lower().removeprefix("st_"), PREDICATE_NAMES)
        raise UsageError(f"--predicate {settings.predicate!r} is none of {', '.join(PREDICATE_NAMES)}.{hint}")
    if settings.distance is None:
        if predicate == "st_dwithin" or (predicate is None and settings.find == "one-to-one"):
            raise UsageError(f"{predicate or '--find one-to-one'} needs --distance.")
        predicate = predicate or ("st_intersects" if settings.find == "all" else None)
    elif predicate not in (None, "st_dwithin"):
        raise UsageError(f"--distance goes with st_dwithin, and has no meaning for {predicate}.")
    predicate = None if predicate == "st_dwithin" else predicate
    return Wish(
        match.but(predicate=predicate),
        False,
        "distance" if predicate is None or match.wants_nearest else None,
    )


def _grid(settings: Settings) -> Grid:
    if settings.radius is None or settings.extent is None or settings.size is None:
        raise UsageError("A density map needs --radius, --extent X0,Y0,X1,Y1 and --size NX,NY.")
    try:
        radius = plain_size(settings.radius)
    except ValueError as error:
        raise UsageError(f"--radius {settings.radius!r} must be {error}.") from None
    (x0, y0, x1, y1), (width, height) = settings.extent, settings.size
    if width * height > _MAX_PIXELS:
        raise UsageError(f"--size {width},{height} is past the limit of {_MAX_PIXELS:,} pixels.")
    return Grid((x0, y0, x1, y1), (width, height), radius)


def plan_of(
    settings: Settings, wish: Wish, sources: Sequence[Source], budget: Budget, delimiter: str | None
) -> Plan:
    """`sources` has one entry if both sides read the same input."""
    is_match = settings.command in ("xmatch", "join")
    numbers = [0] if wish.grid else [0, len(sources) - 1]
    own, given = [sources[number] for number in numbers], settings.inputs[: len(numbers)]
    digits = ["1", "2"] if is_match else [""] * len(numbers)
    positions: Sequence[sky_columns.SkyColumns | plane_columns.PlaneColumns]
    if wish.on_sky:
        positions = sky_columns.resolve(own, given, settings.sigma, digits)
    else:
        positions = plane_columns.resolve(
            own, given, settings.make_valid, digits, points_only=bool(wish.grid)
        )
    if wish.grid:
        output, sides = Output(), [Side(0, positions[0], where=settings.where)]
    else:
        columns, tested = output_columns.chosen(
            settings,
            output_columns.available(settings, [source.visible for source in own], wish.distance_name),
        )
        output = Output(
            columns, settings.where, tested, delimiter, settings.ordered, settings.keep == "first"
        )
        sides = [
            Side(
                numbers[side],
                positions[side],
                output_columns.carried(own[side], side, columns + tested),
                where,
                f"--where{side + 1}",
            )
            for side, where in enumerate((settings.where1, settings.where2))
        ]
    return Plan(
        (),
        tuple(sources),
        tuple(sides),
        wish.match,
        budget.for_inputs([source.memory_bytes for source in sources]) if is_match else budget,
        output,
        settings.rejects is not None,
        grid=wish.grid,
    )
