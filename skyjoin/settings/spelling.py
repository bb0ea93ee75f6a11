"""Messages name options by their flags. In Python, they name the keywords."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

from skyjoin.errors import SkyjoinError
from skyjoin.io.storage import printable_text
from skyjoin.settings import InputSettings, Settings, flag_of

_NEGATED = {"--no-header": "header", "--no-comments": "comments", "--no-make-valid": "make_valid"}
_SHORT = {"-o": "output", "-r": "runner", "--bounds": "bounds"} | _NEGATED
_KEYWORDS = {
    flag_of(one.name): one.name for owner in (Settings, InputSettings) for one in fields(owner)
} | _SHORT
_SWITCHES = {
    flag_of(one.name)
    for owner in (Settings, InputSettings)
    for one in fields(owner)
    if one.type in (bool, bool | None)
}
# What follows a flag is its value if it is quoted, a number, a placeholder or a usual choice.
_CHOICES = "nearest-right|nearest|one-to-one|deg|hour|rad|galactic|planar|spherical|parquet|spark|all"
_VALUE = rf"""'[^']*'|-?\d[\w.,]*\w|\d|[A-Z][A-Z\d]+(?::\w+)?\b|(?:{_CHOICES})\b"""
_FLAG = re.compile(rf"(?<![^\s(])(?<!skyjoin link )(--[a-z]+(?:-[a-z]+)*|-[or]\b)(\d?)(?: ({_VALUE}))?")


def in_keywords(message: str) -> str:
    """Indented lines quote what the user wrote.

    >>> in_keywords("Give --radius, such as --radius 1arcsec, or --err2 and --ra-unit hour.")
    "Give radius=, such as radius='1arcsec', or err2= and ra_unit='hour'."
    >>> in_keywords("Give --table all, and --comments or --no-comments.")
    "Give table='all', and comments=True or comments=False."
    """

    def spelled(found: re.Match[str]) -> str:
        flag, digit, value = found.groups("")
        if flag not in _KEYWORDS:
            return found[0]
        if flag in _NEGATED or flag in _SWITCHES:
            # A switch takes no value, so what follows it is the rest of the sentence.
            return f"{_KEYWORDS[flag]}{digit}={flag not in _NEGATED} {value}".rstrip()
        is_literal = (
            not value or value.startswith("'") or (value.isalpha() and value.isupper()) or value.isdecimal()
        )
        keyword = _KEYWORDS[flag].rstrip("_") if digit else _KEYWORDS[flag]
        return f"{keyword}{digit}={value if is_literal else repr(value)}"

    lines = message.split("\n")
    return "\n".join(
        line if line.startswith(" ") or " skyjoin rerun " in line else _FLAG.sub(spelled, line)
        for line in lines
    )


@contextmanager
def for_python() -> Iterator[None]:
    try:
        yield
    except SkyjoinError as error:
        if error.args == (str(error),):
            # A message may quote a misplaced argument.
            error.args = (in_keywords(printable_text(str(error))),)
        raise
