"""The statements of a DS9 region file.

The `regions` library makes the shapes. Left to read a file itself, it takes part of a comment for a shape,
and drops what follows a shape's last number.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skyjoin.errors import InputError, excerpt

_QUOTED = r"""\{[^}]*\}|"[^"]*"|'[^']*'"""
_STATEMENT = re.compile(rf"(?:\{{[^}}]*\}}|=\s*(?:{_QUOTED})|[^;])+")
_FRAME = re.compile(
    r"(?i)(icrs|fk[45]|[jb](?:2000|1950)|galactic|ecliptic|wcs[0a-z]?|image|physical|linear|amplifier|detector)"
    r"\s*(?:#.*)?"
)
_NUMBER = r"""[-+]?[\d.](?:e[-+]|[\d.:dehimprs])*+['"]?"""
_SHAPE = re.compile(
    r"(?P<sign>[-+]?)\s*(?:[a-z]+\s+(?=point))?(?P<kind>[a-z]+)"
    rf"(?P<numbers>(?:[\s,(]++{_NUMBER})++)[\s,]*+(?P<label>{_QUOTED})?[\s)]*+(?:\|\|)?\s*(?P<properties>#.*)?",
    re.IGNORECASE,
)
_PROPERTY = re.compile(rf"(\w+)\s*=\s*({_QUOTED}|\S+)")
_NUMBER_COUNTS = {"point": 2, "text": 2, "circle": 3, "line": 4}


class Ds9Shape(NamedTuple):
    line_number: int
    frame: str
    kind: str
    numbers: list[str]
    is_included: bool
    label: str | None


def shapes_in(text: str) -> Iterator[Ds9Shape]:
    """Every statement is a comment, a setting or a shape, or else is refused."""
    frame = None
    for line_number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        for statement in _statements(line):
            if named := _FRAME.fullmatch(statement):
                frame = named[1].lower()
            elif not re.match(r"(?i)global\b|composite\s*\(", statement):
                yield _shape(statement, line_number, frame)


def _statements(line: str) -> Iterator[str]:
    for found in _STATEMENT.finditer(line):
        # DS9 writes these two behind a `#`, which hides them from other programs.
        statement = re.sub(r"^# ((?:text|composite)\([^)]*\))", r"\1 #", found[0].strip())
        if statement.startswith("#"):
            return
        if statement:
            yield statement


def _shape(statement: str, line_number: int, frame: str | None) -> Ds9Shape:
    place = f"line {line_number}, {excerpt(statement)},"
    found = _SHAPE.fullmatch(statement)
    if not found:
        raise InputError(
            f"{place} is not one DS9 shape. Write each shape on a line of its own, with no & or !. "
            "A shape that starts with - is excluded from all the others."
        )
    kind, numbers = found["kind"].lower(), re.split(r"[\s,(]+", found["numbers"])[1:]
    if kind in ("ellipse", "box") and len(numbers) % 2 == 0:
        # The angle may be left out.
        numbers.append("0")
    if len(numbers) != _NUMBER_COUNTS.get(kind, len(numbers)) or (kind == "polygon" and len(numbers) % 2):
        raise InputError(f"{place} has {len(numbers)} numbers, which make no DS9 {kind}.")
    if frame is None:
        raise InputError(
            f"{place} has no frame, so DS9 takes it for pixels. Put a line such as fk5 above it."
        )
    properties = {key.lower(): value for key, value in _PROPERTY.findall(found["properties"] or "")}
    is_included = properties["include"] != "0" if "include" in properties else found["sign"] != "-"
    label = properties.get("text", found["label"])
    if label and re.fullmatch(_QUOTED, label):
        label = label[1:-1]
    return Ds9Shape(line_number, frame, kind, numbers, is_included, label)
