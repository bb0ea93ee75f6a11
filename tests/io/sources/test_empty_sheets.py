"""A workbook's empty sheets are no tables, but keep their numbers."""

import openpyxl
import pytest

STARS, OTHERS = [["n", "ra", "dec"], ["a", 1, 2]], [["n", "ra", "dec"], ["b", 3, 4]]


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize("sheets", [([], STARS), (STARS, []), ([[" "]], [], STARS, [])])
@pytest.mark.parametrize("options", [(), ("--table", "all")])
def test_the_other_sheet_is_read(cli, sheets, options):
    done = cli("select", workbook(*sheets), *options)
    assert done.column("n") == ["a"] and "--table" not in done.err


def test_sheets_are_chosen_among_those_that_hold_something(cli):
    book = workbook([], STARS, [], OTHERS)
    cli("select", book).fails(2, "--table all", "--table 2")
    assert cli("select", book, "--table", "all", "--ordered").column("n") == ["a", "b"]
    assert cli("select", book, "--table", "4").column("n") == ["b"]
    cli("select", book, "--table", "3").fails(1, "book.xlsx", "sheet 3", "empty")


@pytest.mark.parametrize("sheet_count", [1, 2])
def test_a_workbook_with_nothing_in_it_is_refused(cli, sheet_count):
    cli("select", workbook(*[[]] * sheet_count)).fails(1, "book.xlsx", "empty")
