"""The quotes kernel beside numpy's splitter and a plain writer, on any bytes."""

import re

import numpy as np

from skyjoin import arrays
from skyjoin.io.text import quotes, records
from skyjoin.io.text.fields import STAND_INS

NEEDS_QUOTES = {b"\t": re.compile(rb'[\t\r\n]|\A"([^"]|"")*"?\Z'), b",": re.compile(rb'[,"\r\n]')}
UNESCAPED = bytes.maketrans(b"".join(STAND_INS.values()), b"".join(STAND_INS))


def contents(found):
    return found.fields.data.tobytes(), found.fields.tabs.tolist(), found.lines.tolist(), *found[2:]


def check_quotes(data):
    """The first byte chooses the dialect. Gives whether the kernels split the text."""
    if not data:
        return False
    choice, text = data[0], data[1:] + b"\n"
    dialect = records.Dialect("\t,;"[choice % 3], choice // 3 % 4 + 1, comments=choice > 127)
    ends_file = bool(choice & 64)
    _check_writing(data[1:])
    # In memory of just its own size, so that the sanitizer sees a read beyond it
    exact = np.frombuffer(text, np.uint8).copy()
    quotes.split(exact, ord(dialect.delimiter), dialect.width, text.count(b"\n"), dialect.comments)
    found = records.split_by_kernels(bytearray(text), dialect, ends_file)
    if found:
        assert contents(found) == contents(records.split_by_numpy(bytearray(text), dialect, ends_file)), data
    return found is not None


def _check_writing(text):
    """Each line is a row, whose fields have tabs between them."""
    rows = [line + b"\t" for line in text.replace(b"\r", STAND_INS[b"\r"]).split(b"\n")]
    data, offsets = np.frombuffer(b"".join(rows), np.uint8).copy(), np.cumsum([0, *map(len, rows)])
    for delimiter in NEEDS_QUOTES:
        written = arrays.from_bytes(*quotes.lines(data, offsets, ord(delimiter)))
        assert written.to_pylist() == [_plain_line(row, delimiter) for row in rows], text


def _plain_line(row, delimiter):
    values = [field.translate(UNESCAPED) for field in row.split(b"\t")[:-1]]
    fields = [
        b'"' + value.replace(b'"', b'""') + b'"' if NEEDS_QUOTES[delimiter].search(value) else value
        for value in values
    ]
    return delimiter.join(fields) + b"\n"
