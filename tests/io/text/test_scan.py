import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from skyjoin.arrays import Spans
from skyjoin.io.text import numbers
from tests.fuzz import scanners
from tests.support.real_data import REPOSITORY

HARD = """
    9007199254740993 9007199254740992.5 1e23 8.5e-324 2.2250738585072011e-308 1.7976931348623159e308 -0 -0.0
    9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551617 0.30000000000000004
    123456789012345 1234567890123456 .123456789012345 12345678901234.5
    +.5 5. 1e 1e+ . - 1.2.3 --1 +-1 1_000 0x10 nan inf 007 +7
"""


def test_numbers_are_read_as_float_reads_them():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=6000) * 10.0 ** rng.integers(-5, 20, 6000)).tolist()
    texts = [f"{value:.{n % 22}{'ffeg'[n % 4]}}" for n, value in enumerate(values)]
    texts += map(repr, rng.integers(0, 1 << 64, 2000, np.uint64).view(np.float64).tolist())
    assert scanners.check_numbers("\n".join(texts + HARD.split()).encode()) > 7900


def test_odd_text_is_no_number():
    rng = np.random.default_rng(1)
    text = "".join(rng.choice([*"0123456789" * 3, *"..-+eE \0/:é", "\n", "\n", "\n", "\n"], 60_000))
    assert scanners.check_numbers(text.encode()) > 500


def test_fields_are_those_that_numpy_finds():
    rng = np.random.default_rng(2)
    pieces = [b"1,2\n", b"ab\tc\n", b"x;y;z\n", b'"', b"#", b"\r", b"\xff", b" ", b",", b"\n", b"a" * 60]
    for _ in range(300):
        some = rng.choice(len(pieces), rng.integers(1, 4))
        scanners.check_fields(rng.bytes(1) + b"".join(pieces[n] for n in rng.choice(some, rng.integers(40))))


def test_a_column_gets_the_type_and_values_that_arrow_alone_gives():
    rng, words = np.random.default_rng(3), [*HARD.split(), *["1", "2.5", "", " 3 ", "null", "1,5"] * 8]
    for _ in range(400):
        column, comma = pa.array(rng.choice(words, 3).tolist(), pa.large_string()), bool(rng.integers(2))
        seen = numbers.kinds_seen(Spans.of(column), comma)
        assert seen == numbers._survey_any(column, comma), column
        if (kind := numbers.type_for(seen)) in (pa.int64(), pa.float64()):
            expected = numbers.tidied(column, comma).cast(kind)
            assert str(numbers.typed(Spans.of(column), kind, comma).to_pylist()) == str(expected.to_pylist())


def test_a_range_outside_the_bytes_is_refused():
    with pytest.raises(IndexError):
        numbers.floats(Spans(np.zeros(4, np.uint8), np.array([2]), np.array([5])))


@pytest.mark.slow
def test_the_kernels_do_without_avx2():
    files = [__file__, "tests/io/columns/test_wkt.py", "tests/tiler/test_healpix.py"]
    files += [
        "tests/engine/shuffle/test_columnar.py",
        "tests/joiner/test_sphere.py",
        "tests/joiner/test_overlaps.py",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-m", "not slow", *files]
    subprocess.run(command, cwd=REPOSITORY, env=os.environ | {"SKYJOIN_NO_AVX2": "1"}, check=True)
