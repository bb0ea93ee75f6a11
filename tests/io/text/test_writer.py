import numpy as np
import pyarrow as pa
import pytest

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
    "none": [],
}


@pytest.mark.parametrize("name", DOUBLES)
def test_doubles_are_printed_as_arrow_prints_them(name):
    column = pa.array(DOUBLES[name], pa.float64())[1:]
    expected = [f"{text or ''}\t".encode() for text in column.cast(pa.string()).to_pylist()]
    assert text_writer.as_rows(column, pa.field("x", pa.float64())).to_pylist() == expected
