"""The settings of each catalog's own match with the first input."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from joiner.pairs import LEFT, RIGHT
from skyjoin import angles
from skyjoin.criteria.sky import motion_choice
from skyjoin.errors import UsageError
from skyjoin.expressions import syntax
from skyjoin.expressions.syntax import ExpressionError
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.sources.source import Source
from skyjoin.settings import DIGITS, ERRORS, OF_EACH_CATALOG, InputSettings, Settings, flag_of

_MATCH_IF = "--match-if"
_TOKEN = re.compile(r"""(?i)"[^"]*"|'[^']*'|`[^`]*`|[()\[\]]|[\w.]+""")


def check(settings: Settings) -> None:
    """Refuse the modes that would not give one row for each row of the first input."""
    several = f"With {len(settings.inputs)} inputs, a row of the first has at most one partner in each other"
    if settings.find not in ("nearest", "one-to-one"):
        raise UsageError(f"{several}. Give --find nearest or --find one-to-one.")
    if settings.neighbors or settings.ties == "all":
        raise UsageError(f"{several}. Leave out {'--neighbors' if settings.neighbors else '--ties all'}.")
    if settings.how not in ("inner", "left"):
        raise UsageError(
            f"--how {settings.how} takes two inputs. With more, give --how left for every row of the first, "
            "and --where to keep those that lack a partner."
        )
    if settings.plot:
        raise UsageError(
            "--plot draws the match of two inputs. Leave it out, or match one catalog at a time."
        )


def of_each_catalog(settings: Settings, sources: Sequence[Source]) -> list[Settings]:
    """For each later input, the settings of its two-sided match.

    An option that is not for that catalog alone is left out of a match that has no use for it.
    """
    matches = [settings.for_catalog(side) for side in range(1, len(sources))]
    movers = [
        motion_choice.has_motions([Finder(sources[LEFT], settings.inputs[LEFT], "1"), finder])
        for finder in map(Finder, sources[1:], settings.inputs[1:], DIGITS[1:])
    ]
    matches = _only_where_used(matches, ("epoch",), lambda place, match: movers[place])
    matches = _only_where_used(matches, ("redshift", "cosmology"), lambda place, match: _is_in_kpc(match))
    matches = _only_where_used(matches, ERRORS, lambda place, match: _takes_errors(match))
    matches = _only_where_used(matches, ("sigma",), lambda place, match: _has_errors(match))
    if settings.match_if is None:
        return matches
    conditions = _conditions(settings.match_if, settings, sources)
    return [
        match if f"match_if{digit}" in settings.numbered else replace(match, match_if=condition)
        for match, condition, digit in zip(matches, conditions, DIGITS[1:], strict=False)
    ]


def _is_in_kpc(match: Settings) -> bool:
    return angles.in_kpc(match.radius or "") is not None


def _takes_errors(match: Settings) -> bool:
    return not (_is_in_kpc(match) or match.predicate or any(side.semiaxes for side in match.inputs))


def _has_errors(match: Settings) -> bool:
    return any(getattr(side, name) is not None for side in match.inputs for name in ERRORS)


def _only_where_used(
    matches: list[Settings], names: Sequence[str], is_used: Callable[[int, Settings], bool]
) -> list[Settings]:
    """If no match uses the options, all keep them, and refuse them as a match of two inputs does."""
    uses = [is_used(place, match) for place, match in enumerate(matches)]
    if not any(uses):
        return matches
    return [
        match if used else _without(match, names, digit)
        for match, used, digit in zip(matches, uses, DIGITS[1:], strict=False)
    ]


def _without(match: Settings, names: Sequence[str], digit: str) -> Settings:
    for name in names:
        if name + digit in match.numbered:
            continue
        nothing: dict[str, None] = {name: None}
        if hasattr(InputSettings, name):
            match = replace(match, inputs=tuple(replace(side, **nothing) for side in match.inputs))
        else:
            match = replace(match, **nothing)  # type: ignore[arg-type]
    return match


def _conditions(text: str, settings: Settings, sources: Sequence[Source]) -> list[str | None]:
    """Each part of `--match-if` goes to the catalog that it names, or to all if it names none."""
    # A mistake is shown in the whole text.
    _names_in(text)
    parts: list[list[str]] = [[] for _ in sources[1:]]
    for part in _conjuncts(text):
        sides = {_side_of(name, settings, sources) for name in _names_in(part)} - {LEFT}
        if len(sides) > 1:
            raise UsageError(
                f"{_MATCH_IF}: {part!r} names several later catalogs, and each is matched to the first "
                "alone. To test the finished rows, give it to --where."
            )
        for side in sides or range(1, len(sources)):
            if sides and f"match_if{DIGITS[side]}" in settings.numbered:
                raise UsageError(
                    f"Move {part!r} from {_MATCH_IF} to {_MATCH_IF}{DIGITS[side]}, which replaces it."
                )
            parts[side - RIGHT].append(part)
    return [" and ".join(own) or None for own in parts]


def _names_in(text: str) -> list[str]:
    try:
        return [str(node.value) for node in syntax.parse(text).walk() if node.kind == "name"]
    except ExpressionError as error:
        raise error.shown_in(text, _MATCH_IF) from None


def _side_of(name: str, settings: Settings, sources: Sequence[Source]) -> int:
    """The input that has the column, or else the one whose suffix an added column has, or else the first."""
    for spelled in (name, name.partition(".")[0]):
        for side, (source, suffix) in enumerate(zip(sources, settings.suffixes, strict=True)):
            if any(spelled == column + suffix for column in source.schema.names):
                return side
    suffixed = (side for side, suffix in enumerate(settings.suffixes) if suffix and name.endswith(suffix))
    return max(suffixed, key=lambda side: len(settings.suffixes[side]), default=LEFT)


def _conjuncts(text: str) -> list[str]:
    """The parts between the outermost `and`s.

    >>> _conjuncts("a > 1 AND (b or c) and d == 'x and y'"), _conjuncts("a and b or c")
    (['a > 1', '(b or c)', "d == 'x and y'"], ['a and b or c'])
    """
    parts, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        word = token[0].lower()
        if word in ("(", "["):
            depth += 1
        elif word in (")", "]"):
            depth -= 1
        elif word == "or" and not depth:
            return [text]
        elif word == "and" and not depth:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


@contextmanager
def named_in_errors(settings: Settings, side: int) -> Iterator[None]:
    """Make a two-sided match's messages name the options of the catalog that is its second side."""
    try:
        yield
    except UsageError as error:
        digit = DIGITS[side]
        message = re.sub(r"(--[a-z-]+)2\b", rf"\g<1>{digit}", str(error))
        for name in OF_EACH_CATALOG:
            if name + digit in settings.numbered:
                message = re.sub(rf"{flag_of(name)}(?![\w-])", flag_of(name + digit), message)
        raise UsageError(f"For input {digit}: {message}") from None
