"""Merged cells, in Excel's format and in OpenDocument's."""

import openpyxl
import pytest
from odf import opendocument, table, text


def write_xlsx(rows, merges):
    book = openpyxl.Workbook()
    book.active.append(["About"])
    sheet = book.create_sheet("data")
    for row in rows:
        sheet.append(row)
    for top, left, height, width in merges:
        sheet.merge_cells(None, top + 1, left + 1, top + height, left + width)
    book.save("a.xlsx")
    return "a.xlsx"


def write_ods(rows, merges):
    book = opendocument.OpenDocumentSpreadsheet()
    for name, cells, spans in [("about", [["About"]], []), ("data", rows, merges)]:
        sheet = table.Table(name=name)
        sizes = {(top, left): (height, width) for top, left, height, width in spans}
        for top, values in enumerate(cells):
            row = table.TableRow()
            for left, value in enumerate(values):
                if value is None:
                    row.addElement(table.CoveredTableCell())
                    continue
                height, width = sizes.get((top, left), (1, 1))
                cell = table.TableCell(
                    valuetype="string", numberrowsspanned=height, numbercolumnsspanned=width
                )
                cell.addElement(text.P(text=value))
                row.addElement(cell)
            sheet.addElement(row)
        book.spreadsheet.addElement(sheet)
    book.save("a.ods")
    return "a.ods"


def rows_of(cli, name):
    return cli("select", name, "--table", "data").out.replace("\t", ",").split()


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
def test_a_merged_value_is_in_each_of_its_cells(cli, write):
    rows = [
        ["My sites", None, None],
        ["site", "u", "v"],
        ["north", "1", "2"],
        [None, "3", None],
        ["south", "4", None],
        ["east", None, None],
    ]
    name = write(rows, [(0, 0, 1, 3), (2, 0, 2, 1), (3, 1, 1, 2), (4, 1, 2, 2)])
    assert rows_of(cli, name) == ["site,u,v", "north,1,2", "north,3,3", "south,4,4", "east,4,4"]


@pytest.mark.parametrize("write", [write_xlsx, write_ods])
def test_merges_that_only_make_cells_larger_add_no_row_or_column(cli, write):
    rows = [["site", None, "v"], ["north", None, "1"], [None, None, None], ["south", None, "2"]]
    name = write(rows, [(0, 0, 1, 2), (1, 0, 2, 2), (1, 2, 2, 1), (3, 0, 1, 2)])
    assert rows_of(cli, name) == ["site,v", "north,1", "south,2"]
