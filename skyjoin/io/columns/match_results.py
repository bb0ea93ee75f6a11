"""Telling which columns of an earlier match's result came from its first side.

Only names are used, since text files and frames keep nothing else.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise

import pyarrow as pa

from skyjoin import arrays
from skyjoin.io.columns import names as column_names

_NUMBERED = re.compile(r".+_\d|sep\d_arcsec")
_NUMBERED_FIRST = re.compile(r"(?<=.)(_1)+$")
_NUMBERED_LATER = re.compile(r".+_[2-9](_\d)*")
_SEPARATION = re.compile(r"sep\d?_(arcsec|m)(_\w+)?")
_ADDED = re.compile(r"sep\d?_(arcsec|m|kpc)|sigmas|dlr|distance|overlap|jaccard|dice|rank|p_any|p_i")
_ENDING = re.compile(r"(?s).+(_[^\W_]+)")
_SUFFIXED_WHOLE = re.compile(r"(?i)((?:ra|dec?)[_ ]?[hd](?:\d{4})?)(_\w+)")
# These say what kind of value a column holds, and not where it came from.
_NOT_A_SUFFIX = re.compile(
    r"(?i)_([jb]?\d{4}|icrs|fk[45]|deg(rees)?|rad(ians?)?|h(ours?|ms)?|dms|mean|obj|err(or)?)"
)


@lru_cache(maxsize=64)
def first_side(names: tuple[str, ...]) -> dict[str, str]:
    """The columns that no later side gave, each with the name that it had before it got any suffix.

    In a table that is no result, that is every column under its own name.

    >>> first_side(("ra_1_1", "ra_2_1", "ra_2", "sep_arcsec"))
    {'ra_1_1': 'ra'}
    >>> first_side(("ra_x", "dec_x", "ra_ir", "dec_ir", "sep_arcsec"))
    {'ra_x': 'ra', 'dec_x': 'dec'}
    >>> first_side(("ra_b1950", "ra_j2000"))
    {'ra_b1950': 'ra_b1950', 'ra_j2000': 'ra_j2000'}
    """
    stems = _by_numbers(names) or _before_separation(names) or _first_of_runs(names)
    if not stems:
        return {name: name for name in names}
    # That side may have been a result too.
    earlier = first_side(tuple(stems.values()))
    return {name: earlier[stem] for name, stem in stems.items() if stem in earlier}


def last_separation_arcsec(schema: pa.Schema) -> str | None:
    """The column that says how far the last side is from the first."""
    for field in reversed(list(schema)):
        if _SEPARATION.fullmatch(field.name) and "_arcsec" in field.name:
            return field.name if pa.types.is_floating(field.type) or arrays.is_text(field.type) else None
    return None


def is_added(name: str) -> bool:
    """Whether a match would give this name to a column of its own, which is of neither side."""
    return bool(_ADDED.fullmatch(name) or _SEPARATION.fullmatch(name))


def fields_after(first: str, names: Sequence[str]) -> tuple[str | None, list[str]] | None:
    """The columns of an angle's sign and of its minutes and seconds, under any suffix that they share.

    >>> fields_after("DEd_opt", ["DE__opt", "DEd_opt", "DEm_opt", "DEm_ir"])
    ('DE__opt', ['DEm_opt'])
    """
    suffixed = _SUFFIXED_WHOLE.fullmatch(first)
    if not suffixed:
        return column_names.fields_after(first, names)
    stem, suffix = suffixed.groups()
    by_stem = {name.removesuffix(suffix): name for name in names if name.endswith(suffix)}
    found = column_names.fields_after(stem, list(by_stem))
    if not found:
        return None
    sign, fractions = found
    return by_stem[sign] if sign else None, [by_stem[name] for name in fractions]


def _by_numbers(names: Sequence[str]) -> dict[str, str] | None:
    """With the default suffixes, the columns may be in any order."""
    kept = [name for name in names if not _NUMBERED_LATER.fullmatch(name)]
    if len(kept) == len(names) or not any(name.endswith("_1") for name in kept):
        return None
    # Left in, this match's separation would make the first side's last columns look like a side of their own.
    added = {
        name for before, name in pairwise(names) if _ADDED.fullmatch(name) and _NUMBERED.fullmatch(before)
    }
    return {name: _NUMBERED_FIRST.sub("", name) for name in kept if name not in added}


def _before_separation(names: Sequence[str]) -> dict[str, str] | None:
    """With other suffixes, the last side's columns are the run that ends at the last separation."""
    end = max((place for place, name in enumerate(names) if _SEPARATION.fullmatch(name)), default=0)
    runs = _runs(names[:end])
    if len(runs) < 2:
        return None
    if _is_side(runs[-1]):
        return _without_shared_suffix([name for run in runs[:-1] for name in run])
    # The last side may have had no suffix.
    return _without_shared_suffix(runs[0]) if _is_side(runs[0]) and _has_own_values(runs[0]) else None


def _first_of_runs(names: Sequence[str]) -> dict[str, str] | None:
    """With no separation, as after a join by a predicate, every column must have its side's suffix."""
    runs = _runs([name for name in names if not _ADDED.fullmatch(name)])
    if len(runs) == 2 and all(_is_side(run) and _has_own_values(run) for run in runs):
        return _without_shared_suffix(runs[0])
    return None


def _suffix_of(name: str) -> str:
    ending = _ENDING.fullmatch(name)
    return ending[1] if ending and not _NOT_A_SUFFIX.fullmatch(ending[1]) else ""


def _runs(names: Sequence[str]) -> list[list[str]]:
    return [list(run) for _, run in groupby(names, _suffix_of)]


def _is_side(run: Sequence[str]) -> bool:
    return len(run) > 1 and bool(_suffix_of(run[0]))


def _has_own_values(run: Sequence[str]) -> bool:
    """Whether it has more than a position, unlike `ra_start, dec_start`."""
    return not all(map(column_names.is_of_position, _without_shared_suffix(run).values()))


def _without_shared_suffix(names: Sequence[str]) -> dict[str, str]:
    suffixes = set(map(_suffix_of, names))
    suffix = suffixes.pop() if len(suffixes) == 1 else ""
    return {name: name.removesuffix(suffix) for name in names}
