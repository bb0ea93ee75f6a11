"""The lists that options take, whose items may be `EXPRESSION as NAME`."""

import re
from collections.abc import Collection, Iterator, Sequence

_QUOTED = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`""")
_ALIASED = re.compile(r"(?is)(.*\S)\s+as\s+(`[^`]+`|[^\W\d]\w*)")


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
        is_open = bare.count("(") + bare.count("[") > bare.count(")") + bare.count("]") or {*bare} & {*"'\""}
        if not is_open or {item.lower(), item.lower().removeprefix("-")} & known:
            yield item
            held = []
    if held:
        yield ",".join(held).strip()


def aliased(item: str) -> tuple[str, str | None]:
    """
    >>> aliased("a - b AS `a-b`"), aliased("count()")
    (('a - b', 'a-b'), ('count()', None))
    """
    found = _ALIASED.fullmatch(item)
    return (found[1], found[2].strip("`")) if found else (item, None)
