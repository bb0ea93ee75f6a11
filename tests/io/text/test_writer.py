import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from skyjoin import arrays
from skyjoin.io.text import writer as text_writer

RNG = np.random.default_rng(0)
POWERS = 10.0 ** np.arange(-9, 23)
DOUBLES = {
    "any bits": RNG.integers(0, 1 << 64, 20_000, np.uint64).view(np.float64),
    "usual sizes": RNG.choice([-1, 1], 50_000) * 10 ** RNG.uniform(-7, 12, 50_000),
    "all printed quickly": RNG.uniform(0.1, 0.9, 100),
    "few digits": RNG.uniform(-50, 50, 5000).round(2),
    "ties in the last digit": RNG.integers(1, 1 << 30, 50_000) / 2.0 ** RNG.integers(1, 40, 50_000),
    "around powers of ten": np.concatenate([POWERS, np.nextafter(POWERS, 0), np.nextafter(POWERS, np.inf)]),
    "special": [0.5, 0.0, -0.0, np.nan, np.inf, -np.inf, None, 5e-324, 0.25],
    "up to eight decimals": RNG.integers(-(10**15), 10**15, 50_000)
    // 10 ** RNG.integers(15, size=50_000)
    / 1e8,
    "none": [],
}


@pytest.mark.parametrize("name", DOUBLES)
def test_doubles_are_printed_as_arrow_prints_them(name):
    column = pa.array(DOUBLES[name], pa.float64())[1:]
    expected = [f"{text or ''}\n".encode() for text in column.cast(pa.string()).to_pylist()]
    assert text_writer.lines([column], "\t").to_pylist() == expected


def test_integers_are_printed_as_python_prints_them():
    values = [
        None,
        -(2**63),
        2**63 - 1,
        *(sign * 10**n + step for n in range(19) for sign in (1, -1) for step in (-1, 0)),
    ]
    values += (RNG.integers(-(2**63), 2**63 - 1, 5000) >> RNG.integers(64, size=5000)).tolist()
    expected = [f"{'' if value is None else value}\n".encode() for value in values]
    assert text_writer.lines([pa.array(values)], ",").to_pylist() == expected


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize("letters", ["abé", "ab,", 'a"', "a\t\n\r,"])
def test_lines_read_back_through_the_csv_module(delimiter, letters):
    rng = np.random.default_rng(1)
    texts = ["x" + "".join(rng.choice(list(letters), n % 5)) for n in range(100)]
    table = pa.table({"a": texts, "n": [*range(99), None], "b": texts[::-1], "x": np.arange(100) + 0.5})[3:]
    parts = [
        text_writer.printable(column.chunk(0), field)
        for column, field in zip(table, table.schema, strict=True)
    ]
    text = b"".join(text_writer.lines(parts, delimiter).to_pylist()).decode()
    expected = [["" if value is None else str(value) for value in row.values()] for row in table.to_pylist()]
    assert list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)) == expected


def test_rows_that_are_referred_to_print_as_their_copies_do():
    rng = np.random.default_rng(2)
    texts = [b"%d" % n * (n % 30) + b"\t" for n in range(200)]
    column, rows = pa.array(texts, pa.large_binary())[7:], np.r_[rng.integers(193, size=500), 192]
    found = text_writer.lines(
        [arrays.refer_to_rows(column, rows), arrays.refer_to_rows(column, rows[::-1])], "\t"
    )
    expected = [texts[7 + a] + texts[7 + b][:-1] + b"\n" for a, b in zip(rows, rows[::-1], strict=True)]
    assert found.to_pylist() == expected
    with pytest.raises(IndexError):
        text_writer.lines([arrays.refer_to_rows(column, np.array([193]))], "\t")
