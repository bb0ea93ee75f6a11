"""Numbers in text columns, and the type that holds a whole column without loss.

The scan kernel reads plain numbers. Arrow reads the rest: spaces, decimal commas and words.
"""

import enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.io.text import scan
from skyjoin.io.text.fields import as_text

MISSING_WORDS = ("", "nan", "null", "none", "na", "n/a", "#n/a", "\\n", "-", "--", "---")
GROUPED_BY_A_POINT = r"^\s*[-+−]?[1-9]\d{0,2}\.\d{3}\s*$"
"""Among decimal commas, `12.000` may be twelve thousand."""
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NOT_FINITE = r"(?i)^[-+]?(nan|inf|infinity)$"
_LARGEST_EXACT_FLOAT = 2**53


class Seen(enum.IntFlag):
    """The kinds of value in a column. Those of its blocks combine with `|`."""

    INTEGER = scan.Kind.INTEGER
    LONG_INTEGER = scan.Kind.LONG_INTEGER & ~scan.Kind.INTEGER
    FLOAT = scan.Kind.FLOAT
    TEXT = 8
    MISSING_WORD = 16


def tidied(text: pa.Array, decimal_comma: bool) -> pa.Array:
    """Numbers as Arrow reads them, and null for a word that means none. NaN stays."""
    text = pc.utf8_trim_whitespace(text)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        # As typeset tables have them: minus signs and dashes, and spaces that do not break.
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, "[−‐‑‒–—]", "-"), r"\p{Zs}", " ")
    if decimal_comma:
        text = pc.replace_substring(text, ",", ".")
    missing = pc.is_in(pc.ascii_lower(text), pa.array([word for word in MISSING_WORDS if word != "nan"]))
    return pc.if_else(missing, None, pc.replace_substring_regex(text, r"^\+([\d.])", r"\1"))


def floats(text: Spans, decimal_comma: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The values, with NaN where there is none, and the rows that hold something other than a number."""
    values, kinds = scan.numbers(*text, as_integers=False)
    if not len(rest := np.flatnonzero(kinds == scan.Kind.OTHER.value)):
        return values, rest
    others = tidied(as_text(text.take(rest)), decimal_comma)
    readable = pc.match_substring_regex(others, f"{_NUMBER}|{_NOT_FINITE}")
    values[rest] = arrays.numbers(pc.if_else(readable, others, None).cast(pa.float64()))
    return values, rest[arrays.flags(pc.invert(readable))]


def kinds_seen(text: Spans, decimal_comma: bool) -> Seen:
    """What a block of a column holds. Zeros in front make a whole number text, as in `007`."""
    if len(text.starts) > 64 and kinds_seen(text.take(slice(64)), decimal_comma) == Seen.TEXT:
        return Seen.TEXT
    if decimal_comma and pc.any(pc.match_substring_regex(as_text(text), GROUPED_BY_A_POINT)).as_py():
        return Seen.TEXT
    kinds = scan.numbers(*text, as_integers=True)[1]
    found = int(np.bitwise_or.reduce(kinds))
    rest = (
        _survey_any(as_text(text.take(np.flatnonzero(kinds == scan.Kind.OTHER.value))), decimal_comma)
        if found & scan.Kind.OTHER
        else Seen(0)
    )
    return rest if rest == Seen.TEXT else rest | Seen(found & ~scan.Kind.OTHER)


def _survey_any(text: pa.Array, decimal_comma: bool) -> Seen:
    given = text.filter(pc.greater(pc.binary_length(text), 0))
    text = tidied(given, decimal_comma).drop_null()
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    whole, rest = text.filter(is_whole), text.filter(pc.invert(is_whole))
    try:
        integers, fractions = arrays.numbers(whole.cast(pa.int64())), rest.cast(pa.float64())
    except pa.ArrowInvalid:
        return Seen.TEXT
    overflowed = pc.invert(pc.match_substring_regex(rest.filter(pc.is_inf(fractions)), _NOT_FINITE))
    if arrays.flags(pc.match_substring_regex(whole, r"^-?0\d")).any() or arrays.flags(overflowed).any():
        return Seen.TEXT
    long = ((integers > _LARGEST_EXACT_FLOAT) | (integers < -_LARGEST_EXACT_FLOAT)).any()
    found = {
        Seen.INTEGER: len(whole),
        Seen.LONG_INTEGER: long,
        Seen.FLOAT: len(rest),
        Seen.MISSING_WORD: len(given) - len(text),
    }
    return Seen(sum(kind for kind, present in found.items() if present))


def type_for(seen: Seen) -> pa.DataType:
    """A column with no value at all gets the null type, which a filter can compare with anything."""
    if not seen:
        return pa.null()
    if Seen.TEXT in seen or seen == Seen.MISSING_WORD or (Seen.LONG_INTEGER in seen and Seen.FLOAT in seen):
        return pa.large_string()
    return pa.int64() if Seen.INTEGER in seen and Seen.FLOAT not in seen else pa.float64()


def typed(text: Spans, kind: pa.DataType, decimal_comma: bool) -> pa.Array:
    """A column as the type that its survey chose. An empty field is null."""
    if pa.types.is_null(kind):
        return pa.nulls(len(text.starts))
    if arrays.is_text(kind):
        return pc.if_else(text.starts == text.stops, None, as_text(text)).cast(kind)
    values, kinds = scan.numbers(*text, as_integers=kind == pa.int64())
    missing = kinds == scan.Kind.EMPTY.value
    if len(
        rest := np.flatnonzero(kinds >= (scan.Kind.FLOAT if kind == pa.int64() else scan.Kind.OTHER).value)
    ):
        others = tidied(as_text(text.take(rest)), decimal_comma).cast(kind)
        values[rest], missing[rest] = arrays.numbers(others.fill_null(0)), arrays.flags(others.is_null())
    return pa.array(values, kind, mask=missing if missing.any() else None)
