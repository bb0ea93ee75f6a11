"""Numbers in text columns, and the type that holds a whole column without loss."""

import enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays

MISSING_WORDS = ("", "nan", "null", "none", "na", "n/a", "#n/a", "\\n", "-", "--", "---")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NOT_FINITE = r"(?i)^[-+]?(nan|inf|infinity)$"
_LARGEST_EXACT_FLOAT = 2**53


class Seen(enum.IntFlag):
    """The kinds of value in a column. Those of its blocks combine with `|`."""

    INTEGER = 1
    LONG_INTEGER = 2
    FLOAT = 4
    TEXT = 8
    MISSING_WORD = 16


def tidied(text: pa.Array, decimal_comma: bool) -> pa.Array:
    """Numbers as Arrow reads them, and null for a word that means none. NaN stays."""
    text = pc.replace_substring(pc.utf8_trim_whitespace(text), "−", "-")
    if decimal_comma:
        text = pc.replace_substring(text, ",", ".")
    missing = pc.is_in(pc.ascii_lower(text), pa.array([word for word in MISSING_WORDS if word != "nan"]))
    return pc.if_else(missing, None, pc.replace_substring_regex(text, r"^\+([\d.])", r"\1"))


def floats(text: pa.Array, decimal_comma: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The values, with NaN where there is none, and the rows that hold something other than a number."""
    try:
        return arrays.numbers(text.cast(pa.float64())), np.zeros(0, np.int64)
    except pa.ArrowInvalid:
        text = tidied(text, decimal_comma)
    readable = pc.match_substring_regex(text, f"{_NUMBER}|{_NOT_FINITE}")
    values = arrays.numbers(pc.if_else(readable, text, None).cast(pa.float64()))
    return values, np.flatnonzero(arrays.flags(pc.invert(readable)))


def survey(text: pa.Array, decimal_comma: bool) -> Seen:
    """What a block of a column holds. Zeros in front make a whole number text, as in `007`."""
    if len(text) > 64 and survey(text[:64], decimal_comma) == Seen.TEXT:
        return Seen.TEXT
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


def typed(text: pa.Array, kind: pa.DataType, decimal_comma: bool) -> pa.Array:
    """A column as the type that its survey chose. An empty field is null."""
    if pa.types.is_null(kind):
        return pa.nulls(len(text))
    text = pc.if_else(pc.equal(pc.binary_length(text), 0), None, text)
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return tidied(text, decimal_comma).cast(kind)
