"""The statements of a DS9 or CIAO region file.

The `regions` library makes the shapes. Left to read a file itself, it takes part of a comment for a shape,
drops what follows a shape's last number, and refuses a ring whose inner radius is 0.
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
_NUMBER = r"""[-+]?[\d.](?:e[-+]|[\d.:dehimprs])*+(?:''|['"])?"""
_RING_COUNT = r"n\s*=\s*\d+"
_SHAPE = re.compile(
    r"(?P<sign>[-+]?)\s*(?:[a-z]+\s+(?=point))?(?P<kind>[a-z]+)"
    rf"(?P<numbers>(?:[\s,(]++(?:{_NUMBER}|{_RING_COUNT}))++)[\s,]*+"
    rf"(?P<label>{_QUOTED})?[\s)]*+(?:\|\|)?\s*(?P<properties>#.*)?",
    re.IGNORECASE,
)
_PROPERTY = re.compile(rf"(\w+)\s*=\s*({_QUOTED}|\S+)")
_NUMBER_COUNTS = {"point": 2, "text": 2, "circle": 3, "line": 4}
_SHAPE_START = re.compile(
    r"(?i)[-+!]?\s*(?:\w+\s+(?=point))?"
    r"(?:circle|ellipse|(?:rot)?box|annulus|polygon|point|line|text|vector|pie|[eb]?panda)[\s(]+[-+]?[\d.]"
)
_ON_THE_SKY = re.compile(r"(?i).*[:hd].*")
_ANGULAR_SIZE = re.compile(r"""(?i).*['"d]|[0.]+""")


class Ds9Shape(NamedTuple):
    line_number: int
    frame: str
    kind: str
    numbers: list[str]
    is_included: bool
    label: str | None


def may_be_regions(text: str) -> bool:
    """Whether some text has a statement that starts as a shape or is a frame, or has none at all."""
    statements = [statement for line in text.splitlines() for statement in _statements(line)]
    return not statements or any(_SHAPE_START.match(one) or _FRAME.fullmatch(one) for one in statements)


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
    """A `;` ends a statement. After a `#` it may also be part of a remark, which is no shape or frame."""
    follows_hash = False
    for found in _STATEMENT.finditer(line):
        # DS9 writes these two behind a `#`, which hides them from other programs.
        statement = re.sub(r"^# ((?:text|composite)\([^)]*\))", r"\1 #", found[0].strip())
        if statement.startswith("#"):
            return
        is_remark = follows_hash and not (_SHAPE_START.match(statement) or _FRAME.fullmatch(statement))
        if statement and not is_remark:
            follows_hash = "#" in re.sub(r"\{[^}]*\}", "", statement)
            yield statement


def _shape(statement: str, line_number: int, frame: str | None) -> Ds9Shape:
    place = f"line {line_number}, {excerpt(statement)},"
    found = _SHAPE.fullmatch(statement)
    if not found:
        raise InputError(
            f"{place} is not one DS9 shape. Write each shape on a line of its own, with no & or !. "
            "A shape that starts with - is excluded from all the others."
        )
    # Rings between the innermost and the outermost cover no other ground.
    listed = re.sub(_RING_COUNT, "", found["numbers"], flags=re.IGNORECASE).replace("''", '"')
    kind, numbers = _as_in_ds9(found["kind"].lower(), re.findall(r"[^\s,(]+", listed))
    if kind in ("ellipse", "box") and len(numbers) % 2 == 0:
        # The angle may be left out.
        numbers.append("0")
    if len(numbers) != _NUMBER_COUNTS.get(kind, len(numbers)) or (kind == "polygon" and len(numbers) % 2):
        raise InputError(f"{place} has {len(numbers)} numbers, which make no DS9 {kind}.")
    if frame is None and not _is_in_angles(kind, numbers):
        raise InputError(
            f"{place} has no frame, so DS9 and CIAO take numbers with no unit for pixels. If they are "
            "degrees, put a line such as fk5 above it."
        )
    kind, numbers = _without_empty_hole(kind, numbers)
    properties = {key.lower(): value for key, value in _PROPERTY.findall(found["properties"] or "")}
    is_included = properties["include"] != "0" if "include" in properties else found["sign"] != "-"
    label = properties.get("text", found["label"])
    if label and re.fullmatch(_QUOTED, label):
        label = label[1:-1]
    return Ds9Shape(line_number, frame or "fk5", kind, numbers, is_included, label)


def _as_in_ds9(kind: str, numbers: list[str]) -> tuple[str, list[str]]:
    """CIAO's own shapes, by DS9's names."""
    if kind == "rotbox":
        return "box", numbers
    if kind == "pie" and len(numbers) == 6 and _is_zero(numbers[4]) and re.fullmatch(r"360\.?0*", numbers[5]):
        return "annulus", numbers[:4]
    return kind, numbers


def _is_in_angles(kind: str, numbers: list[str]) -> bool:
    """CIAO names no frame. Its positions are J2000 if they are sexagesimal or end in `d`, and else pixels."""
    if kind in ("polygon", "line"):
        return all(map(_ON_THE_SKY.fullmatch, numbers))
    sizes = numbers[2:-1] if kind in ("ellipse", "box") else numbers[2:]
    return all(map(_ON_THE_SKY.fullmatch, numbers[:2])) and all(map(_ANGULAR_SIZE.fullmatch, sizes))


def _without_empty_hole(kind: str, numbers: list[str]) -> tuple[str, list[str]]:
    """Rings that start at the centre are their outermost shape."""
    if kind == "annulus" and len(numbers) > 3 and _is_zero(numbers[2]):
        return "circle", [*numbers[:2], numbers[-1]]
    if kind in ("ellipse", "box") and len(numbers) > 5 and any(map(_is_zero, numbers[2:4])):
        return kind, [*numbers[:2], *numbers[-3:]]
    return kind, numbers


def _is_zero(number: str) -> bool:
    return re.fullmatch(r"""(?i)[-+]?[0.]+(e[-+]?\d+)?['"dr]?""", number) is not None
