import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from skyjoin.io.text import reader, records, writer
from tests.fuzz.quoted import check_quotes

PIECES = [
    "NGC 1275",
    "POLYGON ((0 0, 1 0, 1 1, 0 0))",
    "é",
    '"',
    '""',
    ",",
    ";",
    " ",
    "#",
    "\n",
    "\r\n",
    "\r",
]


def random_rows(rng, count, width, pieces):
    def value():
        return "".join(pieces[n] for n in rng.integers(len(pieces), size=rng.integers(4)))

    return [[f"x{value()}", *(value() for _ in range(width - 1))] for _ in range(count)]


def as_csv(rows, **options):
    text = io.StringIO(newline="")
    csv.writer(text, **options).writerows(rows)
    return text.getvalue().encode()


def rows_of(found):
    columns = [found.fields.text(column).to_pylist() for column in range(found.fields.tabs.shape[1])]
    return list(map(list, zip(*columns, strict=True)))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_the_kernel_reads_what_the_csv_module_writes(delimiter, line_end, quoting):
    # Before Python 3.13, csv leaves a lone CR unquoted unless the lines end with one.
    pieces = [piece for piece in PIECES if piece != "\r" or line_end == "\r\n"]
    rows = random_rows(np.random.default_rng(0), 300, 4, pieces if delimiter == "\t" else [*pieces, "\t"])
    # In TSV, a line break in an outer column can leave a line that looks like a row, for numpy to judge.
    rows = [["7", *row, "1.5"] for row in rows]
    text = as_csv(rows, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    dialect = records.Dialect(delimiter, 6)
    assert rows_of(records.split_by_kernels(bytearray(text), dialect, True)) == rows
    for block_bytes in (300, 5000):
        blocks = reader.records_in(reader.whole_lines(io.BytesIO(text), block_bytes), dialect)
        assert [row for found in blocks for row in rows_of(found)] == rows


def test_the_kernel_leaves_an_open_field_for_the_next_block():
    found = records.split_by_kernels(bytearray(b'"a",1\n"b",2\n"c\r\n'), records.Dialect(",", 2), False)
    assert (rows_of(found), found.line_count, found.unfinished) == ([["a", "1"], ["b", "2"]], 2, b'"c\r\n')


def test_damaged_text_is_split_as_numpy_splits_it():
    rng, by_kernels = np.random.default_rng(1), 0
    damage = [b'"', b'"', b"\n", b"\r", b"\t", b",", b"#", b" ", b"\x1a", b"\xff", b"\0", b""]
    for choice in rng.integers(256, size=1000).tolist():
        rows = random_rows(rng, rng.integers(1, 6), choice // 3 % 4 + 1, [*PIECES, "\t"])
        text = bytearray(as_csv(rows, delimiter="\t,;"[choice % 3], quoting=int(rng.integers(2)))[:-1])
        for place in rng.integers(len(text), size=rng.integers(3)):
            text[place : place + rng.integers(4)] = damage[rng.integers(len(damage))]
        by_kernels += check_quotes(bytes([choice]) + bytes(text))
    assert 300 < by_kernels < 900


def test_csv_is_written_as_the_csv_module_writes_it():
    rows = random_rows(np.random.default_rng(2), 300, 3, [*PIECES[:-1], "\t"])
    field = pa.field("text", pa.string())
    parts = [writer.printable(pa.array(column), field) for column in zip(*rows, strict=True)]
    assert writer.lines(parts, ",").to_pylist() == [as_csv([row], lineterminator="\n") for row in rows]
