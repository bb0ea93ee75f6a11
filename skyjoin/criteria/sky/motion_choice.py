"""Which sides move, by which columns and to which epoch: as the options say, or else as the inputs allow."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from skyjoin import angles
from skyjoin.criteria.sky import epochs, motion, motion_columns
from skyjoin.criteria.sky.motion import Motion, Speeds
from skyjoin.errors import UsageError
from skyjoin.geometry import peek
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.columns import celestial_frames
from skyjoin.io.columns import names as column_names
from skyjoin.settings import Settings, options_of


def motions_of(settings: Settings, finders: Sequence[Finder]) -> tuple[Motion | None, ...]:
    """Each side's proper motions and shift. None for a side with neither."""
    motions = []
    for own, finder in zip(_proper_motions(settings, finders), finders, strict=True):
        shift_deg = motion.shift_deg(finder.given.shift, f"--shift{finder.digit}")
        motions.append(msgspec.structs.replace(own, shift_deg=shift_deg))
    return tuple(None if own == Motion() else own for own in motions)


def applies_motions(settings: Settings, finders: Sequence[Finder]) -> bool:
    return any(own.speeds for own in _proper_motions(settings, finders))


def has_motions(finders: Sequence[Finder]) -> bool:
    """Whether some side has proper motions, be they applied or not."""
    return any(finder.given.pmra or _has_speeds(finder) for finder in finders)


def _proper_motions(settings: Settings, finders: Sequence[Finder]) -> list[Motion]:
    """What the inputs have is used only if it is all there. What the options ask for must be."""
    given, motions = [finder.given for finder in finders], [Motion()] * len(finders)
    if any((side.pmra is None) != (side.pmdec is None) for side in given):
        raise UsageError("A proper motion needs both --pmra and --pmdec.")
    is_asked = any(side.pmra or side.epoch for side in given)
    if settings.no_motion and is_asked:
        raise UsageError("--no-motion goes with none of --pmra, --pmdec and --epoch.")
    if settings.no_motion or "no_motion" not in dict(options_of(settings.command)):
        return motions

    named = [side for side, own in enumerate(given) if own.pmra]
    movers = named or [side for side, finder in enumerate(finders) if _has_speeds(finder)]
    if not movers:
        if is_asked:
            raise UsageError(
                "Epochs need proper motions. Give --pmra1 and --pmdec1, or --pmra2 and --pmdec2."
            )
        return motions
    undated = [finder for finder in finders if not epochs.exists(finder)]
    if is_asked and undated:
        options = " and ".join(f"--epoch{finder.digit}" for finder in undated)
        raise UsageError(f"Proper motions need the epoch of each side. Give {options}.")
    for side in movers:
        obstacle = None if is_asked else _obstacle(settings, finders, side, undated)
        motions[side] = Motion(unused=obstacle) if obstacle else Motion(_speeds(finders[side]))
    if len(named) == len(finders) == 2:
        # Those of the side that stays are not used, but a wrong name is still a mistake.
        motions[0] = Motion()
    return _with_epochs(motions, finders) if any(own.speeds for own in motions) else motions


def _obstacle(
    settings: Settings, finders: Sequence[Finder], side: int, undated: Sequence[Finder]
) -> str | None:
    """Why the motions that a side has cannot be applied, if they cannot."""
    if finders[side] in undated or len(undated) == len(finders) - 1:
        lacking = finders[side] if finders[side] in undated else undated[0]
        return f"its proper motions need the epoch of {lacking.source.name} (--epoch{lacking.digit})"
    if settings.predicate or not all(map(_has_only_points, finders)):
        return "proper motions apply only between points"
    return None


def _has_only_points(finder: Finder) -> bool:
    column = finder.position().position
    return not isinstance(column, str) or peek.shows_only_points(finder.source, column)


def _with_epochs(motions: Sequence[Motion], finders: Sequence[Finder]) -> list[Motion]:
    years = [epochs.of(finder) for finder in finders]
    movers = [side for side, own in enumerate(motions) if own.speeds]
    targets = {year for side, year in enumerate(years) if side not in movers}
    if len(movers) == len(targets) == 1 and isinstance(target := targets.pop(), float):
        [mover], found = movers, list(motions)
        found[mover] = Motion(motions[mover].speeds, years[mover], target)
        return found
    is_self_join = len(movers) == len(finders) == 2 and finders[0].source == finders[1].source
    return [
        msgspec.structs.replace(own, epoch=year, is_self_join=is_self_join)
        for own, year in zip(motions, years, strict=True)
    ]


def _has_speeds(finder: Finder) -> bool:
    return bool(finder.source.brought("pmra") or motion_columns.speeds(finder))


def _was_imported_with_old_equinox(finder: Finder) -> bool:
    if not finder.source.placed_by:
        return False
    frames = [
        finder.source.import_options.get("frame"),
        *map(celestial_frames.of_column, finder.source.schema),
    ]
    return any(frame.split()[0] in celestial_frames.EQUATORIAL for frame in frames if frame)


def _speeds(finder: Finder) -> Speeds:
    options, given, source = ("pmra", "pmdec"), finder.given, finder.source
    if given.pmra:
        texts = [str(given.pmra), str(given.pmdec)]
    elif source.brought("pmra"):
        texts = [str(source.brought(option)) for option in options]
    else:
        candidates = zip(motion_columns.speeds(finder), options, strict=True)
        texts = [motion_columns.only_one(names, finder, option) for names, option in candidates]
    east, north = (
        finder.measure(
            text, option, angles.yearly_units_per_degree, column_names.unit_in_name(text) or "mas/yr"
        )
        for text, option in zip(texts, options, strict=True)
    )
    if _was_imported_with_old_equinox(finder):
        # Its motions may be along the axes of either equinox, which is refused as it is for named ones.
        finder._replace(given=replace(given, pmra=east.column)).position()
    position, frame = finder.position(), motion_columns.frame_of(finder, east.column)
    if position.galactic:
        is_along_position = frame != "equatorial"
    elif position.frame and position.frame.split()[0] not in celestial_frames.EQUATORIAL:
        is_along_position = frame is None
    else:
        is_along_position = frame != "galactic"
    if is_along_position:
        return Speeds(east, north, is_found=not given.pmra)
    return Speeds(east, north, frame, position, is_found=not given.pmra)
