"""Finding the columns of proper motions and epochs that no option names, by their UCDs or their names."""

import re
from collections.abc import Sequence

from skyjoin.errors import UsageError
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.columns.tags import MOTION, tag

_COSINE = r"([_ ]?(\*|cos_?(dec?|b)))?"
_USUAL = {
    "pmra": rf"pm[_ ]?(ra|alpha){_COSINE}",
    "pmdec": r"pm[_ ]?(de|dec|decl|delta)",
    "pml": rf"pm[_ ]?(l|glon){_COSINE}",
    "pmb": r"pm[_ ]?(b|glat)",
    "ref_epoch": r"ref[_ ]?epoch",
    "epoch": r"epoch",
}
_UNIT_IN_NAME = re.compile(r"\s*[(\[][^()\[\]]+[)\]]$")
_JOIN_SUFFIX = re.compile(r"(_(\d+|x|y|left|right))+$")


def speeds(finder: Finder) -> list[list[str]]:
    """The candidates for the motion east and for the motion north. Empty unless both have some."""
    for roles in (("pmra", "pmdec"), ("pml", "pmb")):
        found = [_candidates(finder, role) for role in roles]
        if all(found):
            return found
    return []


def epochs(finder: Finder) -> list[str]:
    """The candidates for the epoch of the positions. A reference epoch goes before any other."""
    return _candidates(finder, "ref_epoch") or _candidates(finder, "epoch")


def only_one(candidates: Sequence[str], finder: Finder, option: str) -> str:
    if len(candidates) > 1:
        raise UsageError(
            f"{finder.source.name} has several columns that could be its {option}: {', '.join(candidates)}. "
            f"Choose with --{option}{finder.digit}, or give --no-motion."
        )
    return candidates[0]


def frame_of(finder: Finder, east_column: str) -> str | None:
    """`equatorial` or `galactic`, if the column of a motion says along which axes it is."""
    marked = tag(finder.source.schema.field(east_column), MOTION)
    if marked == "pmra" or re.match(r"(pm|mu)[_ ]?(ra|alpha)", east_column.lower()):
        return "equatorial"
    return "galactic" if _is_usual("pml", east_column) else None


def _candidates(finder: Finder, role: str) -> list[str]:
    """In the result of an earlier match, `pmra_2` goes with `ra_2`, and with no other position."""
    stems = finder.stems
    marked = [name for name in stems if tag(finder.source.schema.field(name), MOTION) == role]
    named = [name for name, stem in stems.items() if _is_usual(role, stem)]
    if not (marked or named):
        return []
    suffix = _suffix_of(finder.position().names[0])
    marked, named = ([name for name in names if _suffix_of(name) == suffix] for names in (marked, named))
    return [name for name in marked if name in named] or marked or named


def _bare(name: str) -> str:
    return _UNIT_IN_NAME.sub("", name).strip().lower()


def _suffix_of(name: str) -> str:
    suffix = _JOIN_SUFFIX.search(_bare(name))
    # A year, as in ra_2000, is part of the name.
    return suffix[0] if suffix and not re.search(r"\d{4}", suffix[0]) else ""


def _is_usual(role: str, name: str) -> bool:
    return re.fullmatch(_USUAL[role], _bare(name).removesuffix(_suffix_of(name))) is not None
