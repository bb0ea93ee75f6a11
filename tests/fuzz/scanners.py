"""Each scanner beside its plain version, on any bytes. The tests and the fuzzer both call these."""

import math
import re

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.io.columns import plain_wkt, wkt
from skyjoin.io.text import records, scan
from skyjoin.io.text.scan import Holds, Kind
from tests.fuzz.quoted import check_quotes
from tests.fuzz.wkb import check_validity, check_wkb

DECIMAL = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def both_layouts(values):
    """Parted by tabs as in a file, and end to end as in Arrow. Each has memory of just its own size."""
    lengths = np.array(list(map(len, values)))
    for gap in (b"\t", b""):
        stops = np.cumsum(lengths + len(gap)) - len(gap)
        yield Spans(np.frombuffer(gap.join(values), np.uint8).copy(), stops - lengths, stops)


def check_fields(data):
    """The first byte chooses the dialect."""
    if not data:
        return
    delimiter, width, text = "\t,;"[data[0] % 3], data[0] // 3 % 4 + 1, data[1:] + b"\n"
    text = re.sub(b"\r+\n", b"\n", text)
    exact = np.frombuffer(data, np.uint8).copy()
    expected = np.flatnonzero((exact == ord(delimiter)) | (exact == ord("\n")))
    marked = {Holds.RETURN: b"\r", Holds.QUOTE: b'"', Holds.TAB: b"\t"}
    holds = sum(flag for flag, byte in marked.items() if byte in data) + Holds.NOT_ASCII * (
        not data.isascii()
    )
    assert scan.census(exact) == (data.count(b"\n"), holds)
    rows = data.split(b"\n")
    found = scan.field_ends(exact, ord(delimiter), ord("\n"), len(rows) - 1, width)
    if not rows[-1] and all(row.count(delimiter.encode()) == width - 1 for row in rows[:-1]):
        assert found[0].ravel().tolist() == expected.tolist()
        assert found[1].tolist() == [(row + b"\n")[0] for row in rows[:-1]]
    else:
        assert found is None
    dialect = records.Dialect(delimiter, width, comments=data[0] > 127)
    fast = records.split(bytearray(text), dialect, True)
    plain = records.split_any(bytearray(text), dialect, True)
    assert fast.fields.data.tobytes() == plain.fields.data.tobytes() and fast[2:] == plain[2:]
    assert (
        fast.fields.tabs.tolist() == plain.fields.tabs.tolist()
        and fast.lines.tolist() == plain.lines.tolist()
    )


def check_numbers(data):
    """One on each line. Gives how many the kernel read."""
    texts = data.split(b"\n")
    for spans in both_layouts(texts):
        found = zip(
            texts,
            *(part.tolist() for part in (*scan.numbers(*spans, False), *scan.numbers(*spans, True))),
            strict=True,
        )
        read = sum(_check_number(*one) for one in found)
    return read


def _check_number(text, value, kind, whole, whole_kind):
    if kind == Kind.FLOAT:
        assert DECIMAL.fullmatch(text) and value.hex() == float(text).hex(), text
    else:
        assert math.isnan(value) and kind == (Kind.OTHER if text else Kind.EMPTY), text
        # Only what overflows or underflows is left to Arrow.
        assert not DECIMAL.fullmatch(text) or not 1e-300 < abs(float(text)) < math.inf, text
    if re.fullmatch(rb"-?(0|[1-9]\d{0,18})", text) and abs(int(text)) < 2**63:
        assert (whole, whole_kind) == (
            int(text),
            Kind.LONG_INTEGER if abs(whole) > 2**53 else Kind.INTEGER,
        ), text
    elif whole_kind != Kind.OTHER:
        assert whole_kind == kind and not re.fullmatch(rb"[-+]?\d+", text), text
    return kind == Kind.FLOAT


def check_wkt(data):
    """One shape on each line. Gives how many the kernel read."""
    texts = data.split(b"\n")
    for spans in both_layouts(texts):
        bounds, *wkb = plain_wkt.parse(*spans)
        read = np.flatnonzero(~np.isnan(bounds[0]))
        if len(read):
            plain = wkt.parse_with_geos(pa.array([texts[row].decode() for row in read]))
            assert not plain.faults and (bounds[:, read] == plain.bounds).all(), texts
            assert arrays.from_bytes(*wkb).take(read).to_pylist() == plain.wkb.fill_null(b"").to_pylist(), (
                texts
            )
    return len(read)


CHECKS = {
    "fields": check_fields,
    "quotes": check_quotes,
    "numbers": check_numbers,
    "wkt": check_wkt,
    "wkb": check_wkb,
    "validity": check_validity,
}
