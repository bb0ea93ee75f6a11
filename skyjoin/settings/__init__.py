"""Every option, declared once for the Python API, the command line and the mrjob jobs.

To add an option, add a field to the module of its topic: `matching`, `positions`, `reading`, `result` or
`running`. A field of a class named `Input...` describes one input, and also has numbered forms.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Self

from skyjoin.errors import UsageError, suggestion
from skyjoin.io.contract import ReadOptions
from skyjoin.settings.declaration import Option, Section, flag_of
from skyjoin.settings.matching import InputMatchingOptions, MatchingOptions
from skyjoin.settings.positions import InputPositionOptions, PositionOptions
from skyjoin.settings.reading import InputReadingOptions, ReadingOptions
from skyjoin.settings.result import ResultOptions
from skyjoin.settings.running import RunningOptions
from skyjoin.settings.scopes import ASSOCIATE, JOIN, LINK, XMATCH

__all__ = [
    "DIGITS",
    "ERRORS",
    "OF_EACH_CATALOG",
    "InputSettings",
    "Settings",
    "flag_of",
    "numbered_forms",
    "options_of",
    "unnumbered_options_of",
]

DIGITS = "123456789"
"""What the options of each input end in."""
_DIGITS_OF = (
    dict.fromkeys(JOIN + LINK, DIGITS[:2])
    | dict.fromkeys(ASSOCIATE, DIGITS[:6])
    | dict.fromkeys(XMATCH, DIGITS)
)
OF_EACH_CATALOG = ("radius", "sigma", "predicate", "on", "match_if")
"""The options of `xmatch` that say what a pair is. A number gives one to that input's match alone."""
ERRORS = ("err", "err_ellipse", "err_radec")


@dataclass(frozen=True)
class InputSettings(InputReadingOptions, InputPositionOptions, InputMatchingOptions):
    """The options of one input. Each applies to all the inputs, unless the number of one is appended."""

    def position_options(self) -> dict[str, str]:
        names = ("ra", "dec", "lon", "lat", "position", "geom", "frame", "ra_unit")
        return {name: value for name in names if (value := getattr(self, name))}

    def read_options(self) -> ReadOptions:
        named = tuple(
            filter(None, (self.ra, self.dec, self.lon, self.lat, self.position, self.geom, self.x, self.y))
        )
        shared = {option.name: getattr(self, option.name) for option in fields(ReadOptions) if option.compare}
        return ReadOptions(**shared, position_columns=named, has_crs=self.crs is not None)


@dataclass(frozen=True)
class Settings(RunningOptions, ResultOptions, ReadingOptions, PositionOptions, MatchingOptions):
    """A command and its checked options."""

    command: str
    inputs: tuple[InputSettings, ...] = (InputSettings(), InputSettings())
    mrjob_args: tuple[str, ...] = ()
    with_index: bool = False
    """Python's `index=True`."""
    into: str | None = None
    held_shapes: tuple[str, ...] = ()
    """The keys of the inputs' columns of shapely objects that the result may share."""
    numbered: tuple[str, ...] = field(default=(), compare=False)
    """The names of the options that were given for one input."""
    given: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The checked values of the options that were given, by their Python names."""

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any], input_count: int = 2) -> Self:
        """Check options by their Python names. None stands for the default."""
        given = {
            "in_" if name == "in" else name: value for name, value in options.items() if value is not None
        }
        mrjob_args = tuple(map(str, given.pop("mrjob_args", ())))
        known = dict(options_of(command))
        checked = {name: _converted(name, value, known, command) for name, value in given.items()}
        digits = DIGITS[: max(input_count, 2)] if command in XMATCH else _DIGITS_OF.get(command, DIGITS[:2])
        inputs = tuple(_of_input(checked, digit) for digit in digits)
        of_command = {name: checked.get(name, option.default) for name, option in _declared(cls, command)}
        numbered = tuple(name for name in checked if name[-1] in DIGITS)
        settings = cls(command, inputs, mrjob_args=mrjob_args, numbered=numbered, given=checked, **of_command)
        return settings._for_inputs(max(input_count, 2)) if command in XMATCH else settings

    def _for_inputs(self, count: int) -> Self:
        """Those of an `xmatch`, with the suffixes of just so many inputs."""
        if count > len(DIGITS):
            raise UsageError(f"xmatch takes at most {len(DIGITS)} inputs, and was given {count}.")
        if beyond := [name for name in self.numbered if int(name[-1]) > count]:
            raise UsageError(f"{flag_of(beyond[0])} is for an input that is not there.")
        usual = tuple(f"_{digit}" for digit in DIGITS[:count])
        suffixes = self.given.get("suffixes", usual)
        if len(suffixes) != count:
            how_many = "two suffixes" if count == 2 else f"{count} suffixes, one for each input"
            raise UsageError(
                f"--suffixes {','.join(suffixes)!r} must be {how_many}, such as {','.join(usual)}."
            )
        settings = replace(self, suffixes=suffixes)
        return settings.for_catalog(1) if count == 2 else settings

    def for_catalog(self, side: int) -> Self:
        """Those of the two-sided `xmatch` of the first input with the one at this place, counted from 0."""
        own = {name: self.given.get(name + DIGITS[side], getattr(self, name)) for name in OF_EACH_CATALOG}
        inputs, suffixes = (self.inputs[0], self.inputs[side]), (self.suffixes[0], self.suffixes[side])
        return replace(self, inputs=inputs, suffixes=suffixes, **own)


@cache
def options_of(command: str) -> tuple[tuple[str, Option], ...]:
    """A command's options by their Python names, numbered forms included, in the order of its help."""
    options: list[tuple[str, Option]] = []
    for section in Section:
        # In the main section an input's options are the rarer ones, and elsewhere the more common.
        owners = (Settings, InputSettings) if section is Section.MAIN else (InputSettings, Settings)
        for owner in owners:
            for name, option in _declared(owner, command):
                if option.section is section:
                    options += [(form, option) for form in (name, *numbered_forms(command, name))]
    return tuple(options)


def numbered_forms(command: str, name: str) -> list[str]:
    """The names of an option for each single input. There are none for an option of the whole command.

    >>> numbered_forms("join", "crs"), numbered_forms("join", "distance"), numbered_forms("select", "ra")
    (['crs1', 'crs2'], [], [])
    >>> numbered_forms("xmatch", "in_")[:2], numbered_forms("xmatch", "radius")[:2]
    (['in1', 'in2'], ['radius2', 'radius3'])
    """
    if command in XMATCH and name in OF_EACH_CATALOG:
        return [name + digit for digit in DIGITS[1:]]
    if name not in InputSettings.__dataclass_fields__:
        return []
    return [name.rstrip("_") + digit for digit in _DIGITS_OF.get(command, "")]


def unnumbered_options_of(command: str) -> dict[str, Option]:
    """The options that a command's help lists."""
    options = dict(options_of(command))
    numbered = {form for name in options for form in numbered_forms(command, name)}
    return {name: option for name, option in options.items() if name not in numbered}


def _declared(owner: type[Settings | InputSettings], command: str) -> list[tuple[str, Option]]:
    return [(one.name, one.metadata[command]) for one in fields(owner) if command in one.metadata]


def _of_input(checked: Mapping[str, Any], digit: str) -> InputSettings:
    # A shift of both sides would change nothing, and a prior is about the primary's counterparts.
    unshared = ["prior" if digit == DIGITS[0] else "shift"]
    if any(name + digit in checked for name in ERRORS):
        unshared += ERRORS
    of_input = {}
    for declared in fields(InputSettings):
        shared = None if declared.name in unshared else checked.get(declared.name)
        of_input[declared.name] = checked.get(declared.name.rstrip("_") + digit, shared)
    return InputSettings(**of_input)


def _converted(name: str, value: Any, known: Mapping[str, Option], command: str) -> Any:
    if name not in known:
        raise UsageError(f"{command} has no option {name!r}.{suggestion(name, known)}")
    try:
        return known[name].type.convert(value)
    except TypeError:
        raise UsageError(f"{flag_of(name)} takes {known[name].metavar}, and not {value!r:.80}.") from None
    except ValueError as error:
        raise UsageError(f"{flag_of(name)} {value!r} must be {error}.") from None
