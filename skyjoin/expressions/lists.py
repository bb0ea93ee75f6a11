"""The comma-separated lists that options take: of names, of expressions, or of `EXPRESSION as NAME`.

A column's name may have a bracket or a quote that is never closed. So a list of columns is first cut into
`pieces`, which are `rejoined` once the input's names are known.
"""

import re
from collections.abc import Collection, Iterator, Sequence

_QUOTED = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`""")
_ALIASED = re.compile(r"(?is)(.*\S)\s+as\s+(`[^`]+`|[^\W\d]\w*)")


def pieces(text: str) -> tuple[str, ...]:
    """Cut at each comma outside backticks."""
    return tuple(re.split(r",(?=[^`]*(?:`[^`]*`[^`]*)*$)", text))


def names_in(text: str) -> tuple[str, ...]:
    """The items of a list that has no expressions.

    >>> names_in("ra, `a,b`")
    ('ra', 'a,b')
    """
    return tuple(piece.strip().strip("`") for piece in pieces(text))


def arguments_in(text: str) -> tuple[str, ...]:
    """The items of a list of sizes. A quote is a unit there, and a name wholly in backticks loses them.

    >>> arguments_in("hypot(a, b):mas, `B-V`, 2*`a b`")
    ('hypot(a, b):mas', 'B-V', '2*`a b`')
    """
    items: list[str] = []
    for piece in pieces(text):
        if items and _has_open_bracket(re.sub(r"`[^`]*`", "", items[-1])):
            items[-1] += f",{piece}"
        else:
            items.append(piece)
    return tuple(re.sub(r"^`([^`]*)`(?=$|:)", r"\1", item.strip()) for item in items)


def _has_open_bracket(text: str) -> bool:
    return text.count("(") + text.count("[") > text.count(")") + text.count("]")


def rejoined(pieces: Sequence[str], names: Collection[str] = ()) -> Iterator[str]:
    """The items of a list that was cut at every comma. One of the `names` is whole, however odd.

    >>> list(rejoined(["ra (deg", " hypot(a", " b) as c"], ["ra (deg"]))
    ['ra (deg', 'hypot(a, b) as c']
    """
    known, held = {name.lower() for name in names}, []
    for piece in pieces:
        held.append(piece)
        item = ",".join(held).strip()
        bare = _QUOTED.sub("", item)
        is_open = _has_open_bracket(bare) or {*bare} & {*"'\""}
        if not is_open or {item.lower(), item.lower().removeprefix("-")} & known:
            yield item
            held = []
    if held:
        yield ",".join(held).strip()


def aliased(item: str) -> tuple[str, str | None]:
    """An item's expression, and the name that `as` gives it, if any.

    >>> aliased("a - b AS `a-b`"), aliased("count()")
    (('a - b', 'a-b'), ('count()', None))
    """
    found = _ALIASED.fullmatch(item)
    return (found[1], found[2].strip("`")) if found else (item, None)
