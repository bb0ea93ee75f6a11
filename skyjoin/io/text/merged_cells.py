"""A spreadsheet's merged cells, whose value is stored in the first alone."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of its first cell and of its last, from 0."""

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def filled(cells: np.ndarray, merges: Sequence[Merge]) -> np.ndarray:
    """The sheet's cells, as text, with a merge's value in each of its cells, and with no empty columns.

    A merge that is only layout adds nothing: a row or a column with no value of its own stays empty, and a
    title that is alone in its row stays one cell.
    """
    cells = cells.copy()
    merges = [merge for merge in merges if merge[0][0] < cells.shape[0] and merge[0][1] < cells.shape[1]]
    for (top, left), (bottom, right) in merges:
        # A covered cell can still hold what it held before the merge.
        cells[top : bottom + 1, left + 1 : right + 1] = cells[top + 1 : bottom + 1, left] = ""
    is_used_row, is_used_column = (cells != "").any(axis=1), (cells != "").any(axis=0)
    for (top, left), (bottom, _) in merges:
        cells[top + np.flatnonzero(is_used_row[top : bottom + 1]), left] = cells[top, left]
    has_several = (cells != "").sum(axis=1) > 1
    for (top, left), (bottom, right) in merges:
        cells[top + np.flatnonzero(has_several[top : bottom + 1]), left : right + 1] = cells[top, left]
    return np.asarray(cells[:, is_used_column])


def in_ods(path: Path, sheet_index: int) -> Iterator[Merge]:
    """The merges of an OpenDocument sheet, which calamine does not give."""
    sheet = row = 0
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_ODS}table":
                if sheet == sheet_index:
                    return
                sheet += 1
            elif element.tag == f"{_ODS}table-row":
                if sheet == sheet_index:
                    yield from _in_ods_row(element, row)
                    row += _count(element, "rows-repeated")
                element.clear()


def _in_ods_row(element: ElementTree.Element, row: int) -> Iterator[Merge]:
    column = 0
    for cell in element:
        height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        # An empty merge has nothing to give, and may be repeated down to the sheet's end.
        if height * width > 1 and len(cell):
            for top in range(row, row + _count(element, "rows-repeated")):
                yield (top, column), (top + height - 1, column + width - 1)
        column += _count(cell, "columns-repeated")


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_ODS}number-{what}", 1))
