"""A sheet of an Excel or OpenDocument workbook, read by calamine and handed on as text."""

import csv
import datetime
from pathlib import Path

import numpy as np

from skyjoin.errors import missing_extra
from skyjoin.io import faults
from skyjoin.io.contract import ReadOptions
from skyjoin.io.text import merged_cells


def convert(path: Path, options: ReadOptions, text: Path) -> tuple[str, ...]:
    try:
        from python_calamine import CalamineWorkbook, MergedCellsNotSupported
    except ImportError:
        raise missing_extra("A spreadsheet", "sheets") from None
    with faults.reading("a spreadsheet"), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        index, sheet_names = faults.choose_table(book.sheet_names, options.table)
        try:
            sheet = book.get_sheet_by_index(index, load_merged_cells=True)
            merges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet = book.get_sheet_by_index(index, load_merged_cells=False)
            merges = list(merged_cells.in_ods(path, index))
        # With the empty rows above it, a line's number is the row's.
        rows = sheet.to_python(skip_empty_area=False)
    cells = np.frompyfunc(_as_text, 1, 1)(np.array(rows, object, ndmin=2))
    if not any(cell.strip() for cell in cells.flat):
        raise faults.EmptyTableError(
            f"sheet {faults.table_labels(sheet_names, [index])} is empty.", sheet_names
        )
    with text.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(merged_cells.filled(cells, merges).tolist())
    return sheet_names


def _as_text(cell: object) -> str:
    """A sheet keeps every number as a double, and takes a sexagesimal angle for a time."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        sign = "-" if cell.total_seconds() < 0 else ""
        return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
