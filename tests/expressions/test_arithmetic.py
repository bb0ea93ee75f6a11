import itertools
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from skyjoin.errors import UsageError

SIGNED = [-(2**63), -(2**53) - 1, -3, 0, 2, 2**53 + 1, 2**63 - 1]
UNSIGNED = [0, 3, 2**53 + 1, 2**63, 2**64 - 1]
DOUBLES = [-(2.0**63), 0.5, 2.0**53, 2.0**63, 2.0**64, float("inf")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id // 2**35", 169999999),
        ("n & 2**2", 4),
        ("n ** 22", 7**22),
        ("2 ** n", 128),
        ("10 ** -n", 1e-7),
        ("n ** -1", 1 / 7),
        ("floor(id)", 5841155522559999999),
        ("id / 10**30", 5841155522559999999 / 1e30),
        ("log10(10**30)", 30.0),
        ("id & (2**64 - 1)", 5841155522559999999),
        ("2**64 - 1", 2**64 - 1),
        ("True + True", 2),
    ],
)
def test_integers_stay_exact(values, text, expected):
    [found] = values(text, id=[5841155522559999999], n=[7])
    assert type(found) is type(expected)
    assert found == (expected if isinstance(expected, int) else pytest.approx(expected, rel=1e-15, abs=0))


@pytest.mark.parametrize("text", ["n ** 23", "9 ** 9 ** 9", "2 ** (n - 8)", "1 << -n"])
def test_what_no_integer_holds_is_refused(values, text):
    with pytest.raises(UsageError, match=r"too large|negative"):
        values(text, n=[7])


@pytest.mark.parametrize("symbol", ["+", "-", "*", "//", "%", "&", "|"])
@pytest.mark.many_cases
def test_arithmetic_gives_what_python_gives_unless_that_does_not_fit(values, symbol):
    operands = [*((one, pa.int64()) for one in SIGNED), *((one, pa.uint64()) for one in UNSIGNED)]
    for (a, a_type), (b, b_type) in itertools.product(operands, repeat=2):
        expected = None if b == 0 and symbol in ("//", "%") else eval(f"({a}) {symbol} ({b})")
        columns = {"a": pa.array([a, None], a_type), "b": pa.array([b, b], b_type)}
        for text in (f"a {symbol} b", f"a {symbol} ({b})"):
            try:
                assert values(text, **columns) == [expected, None], (text, a, b)
            except UsageError:
                least = 0 if a_type == pa.uint64() and text[-1] == ")" else -(2**63)
                assert not least <= expected < 2**63, (text, a, b)


@pytest.mark.parametrize("symbol", ["==", "<", ">="])
def test_comparisons_give_what_python_gives(values, symbol):
    columns = [(SIGNED, pa.int64()), (UNSIGNED, pa.uint64()), (DOUBLES, pa.float64())]
    for (lefts, left_type), (rights, right_type) in itertools.product(columns, repeat=2):
        for b in rights:
            expected = [eval(f"a {symbol} b", {"a": a, "b": b}) for a in lefts]
            given = {"a": pa.array(lefts, left_type), "b": pa.array([b] * len(lefts), right_type)}
            assert values(f"a {symbol} b", **given) == values(f"a {symbol} {b}", **given) == expected


def test_ids_keep_their_digits_as_decimals_unsigned_and_in_json(values):
    long = 2**62 + 1
    assert values("d - 1", d=pa.array([Decimal(long)], pa.decimal128(20, 0))) == [long - 1]
    assert values("coalesce(u, 0)", u=pa.array([2**64 - 1, None], pa.uint64())) == [2**64 - 1, 0]
    assert values("to_integer(j.id)", j=[f'{{"id": {long}}}', "{}"]) == [long, None]
    with pytest.raises(UsageError, match="to_integer"):
        values("j.id * 1", j=[f'{{"id": {long}}}'])


@pytest.mark.parametrize(("precision", "scale"), [(15, 5), (15, 15), (9, 2), (30, 10)])
def test_a_decimal_is_the_double_nearest_to_its_digits(values, precision, scale):
    rng = random.Random(precision + scale)
    decimals = [Decimal(f"{rng.randrange(1 - 10**precision, 10**precision)}e-{scale}") for _ in range(300)]
    column = pa.array([None, None, *decimals], pa.decimal128(precision, scale))[1:]
    assert values("d * 1.0", d=column) == [None, *map(float, decimals)]
