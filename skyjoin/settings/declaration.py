"""How an option is declared: as one field of the settings, from which all else is derived.

The flag, its line in `-h`, the Python keyword, its type and its entry in `help()` all come from that field.
"""

from collections.abc import Mapping, Sequence
from dataclasses import field
from enum import Enum
from typing import Any, NamedTuple

from skyjoin.settings import values
from skyjoin.settings.values import ValueType


class Section(Enum):
    """The headings of a command's help, in order. The options that most runs need come first."""

    MAIN = "Options"
    RESULT = "The result"
    FILTERS = "Filters"
    POSITIONS = "Positions"
    ERRORS = "Errors and motions"
    READING = "Reading"
    RUNNING = "Running"


class Option(NamedTuple):
    """An option as one command has it."""

    section: Section
    metavar: str
    """Empty for a flag."""
    help: str
    type: ValueType
    default: Any


def option(
    section: Section,
    commands: Sequence[str],
    metavar: str,
    help: str,
    type: ValueType = values.TEXT,
    default: Any = None,
    *,
    help_for: Mapping[str, str] | None = None,
    also: Sequence[Any] = (),
) -> Any:
    """Declare an option of some commands.

    `help_for` has the help of the commands that `help` does not fit. `also` has further declarations under
    the same name, for commands in which the option takes other values or has another default.
    """
    helps = dict.fromkeys(commands, help) | dict(help_for or {})
    by_command = {command: Option(section, metavar, helps[command], type, default) for command in commands}
    for declared in also:
        by_command |= declared.metadata
    return field(default=default, metadata=by_command)


def flag(
    section: Section, commands: Sequence[str], help: str, default: bool | None = False, **more: Any
) -> Any:
    """Declare an option with no value. Unless it is off by default, it also has a `--no-` form."""
    return option(section, commands, "", help, values.FLAG, default, **more)


def choice(
    section: Section,
    commands: Sequence[str],
    choices: Sequence[str],
    help: str,
    default: str | None = None,
    **more: Any,
) -> Any:
    """Declare an option that takes one of a few words."""
    if default:
        help += f" Default: {default}."
    return option(section, commands, "|".join(choices), help, values.one_of(choices), default, **more)


def flag_of(name: str) -> str:
    """The flag of a Python keyword.

    >>> flag_of("ra_unit"), flag_of("in_")
    ('--ra-unit', '--in')
    """
    return "--" + name.rstrip("_").replace("_", "-")
