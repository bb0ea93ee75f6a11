"""Rows that sum up the rows above them, as people put at the foot of a table.

A label alone proves nothing, since a company can be called Total. The numbers must add up too.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import excerpt
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text import records as text_records
from skyjoin.io.text.fields import Fields, unescaped
from skyjoin.io.text.records import Dialect

_TOTAL = (
    "totals?|subtotal|sum|totale|totaal|totalt|totaux|suma|summa|summe|gesamt|razem|итого|всего|合计|合計"
)
_WORDS = f"{_TOTAL}|all|overall|mean|average|avg"
_LABEL = rf"(?i)(^|\t) *(({_WORDS})([ :(.][^\t]*)?|[^\t]* ({_TOTAL}):? *)\t"
"""A field such as `Total`, `Sum of sales` or `Grand total`, in a row whose fields each end with a tab."""
_ANY_WORD = re.compile(_WORDS)
_PLAIN_TOTAL = re.compile(rf"(?i) *(grand )?({_TOTAL}):? *")
_FOOT_ROWS = 5
_MOST_SUBTOTALS = 1000


class Totals(NamedTuple):
    rows: tuple[bytes, ...] = ()
    """As `Dialect.totals` has them."""
    warnings: tuple[str, ...] = ()


class _Labelled(NamedTuple):
    """A row with a total's label."""

    row: bytes
    values: np.ndarray
    above: np.ndarray
    """The `_tally` of all rows above it."""


def find(tail: bytes, dialect: Dialect, decimal_comma: bool, blocks: Iterable[Fields]) -> Totals:
    """The totals at the table's foot, and their subtotals.

    `tail` is the table's last lines. Only if they end with a label are `blocks`, its rows, read.
    """
    foot = _labelled_foot(tail, dialect, decimal_comma)
    if not foot:
        return Totals()
    totals, has_grand_total = [], False
    in_totals, before_group = np.zeros((3, dialect.width)), np.zeros((3, dialect.width))
    for row, values, above in deque(_labelled_rows(blocks, decimal_comma), _MOST_SUBTOTALS):
        is_of_all = _sums_up(row, values, above - in_totals)
        if is_of_all or _sums_up(row, values, above - before_group):
            totals.append(row)
            has_grand_total |= is_of_all and row in foot
            in_totals += _tally(values[None])
            before_group = above + _tally(values[None])
    if has_grand_total:
        return Totals(tuple(totals))
    labels = [field for field in _texts(foot[0]) if _PLAIN_TOTAL.fullmatch(field)]
    if not labels:
        return Totals()
    warning = f"the last row, {excerpt(labels[0])}, is read as data, since it does not sum up all the others"
    return Totals(warnings=(warning,))


def _labelled_foot(tail: bytes, dialect: Dialect, decimal_comma: bool) -> list[bytes]:
    """The labelled rows below which there is no ordinary row of numbers, from the last upwards."""
    if not _ANY_WORD.search(tail.decode(errors="replace").lower()):
        return []
    fields = text_records.split(bytearray(tail.rstrip(b"\r\n") + b"\n"), dialect, True).fields
    rows = fields.rows(range(dialect.width)).to_pylist()
    has_label, has_number = _has_label(fields), np.isfinite(_values(fields, decimal_comma)).any(axis=1)
    foot = []
    for place in reversed(np.flatnonzero(has_number)[-_FOOT_ROWS:].tolist()):
        if not has_label[place]:
            break
        foot.append(rows[place])
    return foot


def _labelled_rows(blocks: Iterable[Fields], decimal_comma: bool) -> Iterator[_Labelled]:
    above = np.zeros((3, 1))
    for fields in blocks:
        values, rows, start = _values(fields, decimal_comma), fields.rows(range(fields.tabs.shape[1])), 0
        for place in np.flatnonzero(_has_label(fields))[-_MOST_SUBTOTALS:].tolist():
            above, start = above + _tally(values[start:place]), place
            yield _Labelled(rows[place].as_py(), values[place].copy(), above)
        above = above + _tally(values[start:])


def _has_label(fields: Fields) -> np.ndarray:
    text = unescaped(fields.rows(range(fields.tabs.shape[1])))
    return arrays.flags(pc.match_substring_regex(text, _LABEL))


def _values(fields: Fields, decimal_comma: bool) -> np.ndarray:
    """Each row's numbers, with NaN for its other fields."""
    values = text_numbers.floats(fields.all_spans(), decimal_comma)[0].reshape(fields.tabs.shape)
    return np.where(np.isfinite(values), values, np.nan)


def _tally(values: np.ndarray) -> np.ndarray:
    """For each column: the sum of its numbers, how many there are, and how many are not zero."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.nansum(values, axis=0)
    return np.array([sums, np.isfinite(values).sum(axis=0), (np.abs(values) > 0).sum(axis=0)])


def _sums_up(row: bytes, values: np.ndarray, above: np.ndarray) -> bool:
    """Whether a row's numbers are sums of the rows above, with perhaps some means and counts among them."""
    is_given = np.isfinite(values)
    sums, counts, nonzero_counts = above[:, is_given]
    values = values[is_given]
    decimals = np.array([_decimals(text) for text in _texts(row)])[is_given]
    rounding = 0.5 * 10.0**-decimals + 1e-9 * np.abs(values)
    # A spreadsheet adds up exact values, and may have saved them rounded.
    rounding_of_rows = np.where(decimals > 0, np.minimum(rounding * counts, 1e-3 * np.abs(values)), 0)
    is_sum = (counts > 0) & (np.abs(values - sums) < rounding + rounding_of_rows)
    is_mean = (counts > 0) & (np.abs(values - sums / np.maximum(counts, 1)) <= rounding)
    if (is_sum.all() and nonzero_counts.any()) or (is_mean.all() and _names_a_mean(row)):
        return bool(len(values))
    # The third of rows that are numbered 1, 2, 3 has their sum by chance.
    is_row_number = (counts == 2) & (values == 3)
    is_telling = is_sum & (nonzero_counts >= 2) & ~is_row_number
    is_explained = is_sum | is_mean | (values == counts.max(initial=0))
    return bool(is_telling.any() and 2 * is_explained.sum() >= len(values))


def _names_a_mean(row: bytes) -> bool:
    return any(text.strip(" :").lower() in ("mean", "average", "avg") for text in _texts(row))


def _texts(row: bytes) -> list[str]:
    return row.decode(errors="replace").split("\t")[:-1]


def _decimals(number: str) -> int:
    """The place of a number's last digit.

    >>> _decimals("12"), _decimals("1,25"), _decimals("1.5E+3")
    (0, 2, -2)
    """
    digits = re.search(r"(?:[.,](\d*))?(?:[eE]([-+]?\d{1,2}))? *$", number[-40:])
    return len(digits[1] or "") - int(digits[2] or 0) if digits else 0
