import numpy as np
import pyarrow as pa
import pytest

from skyjoin.errors import UsageError
from skyjoin.expressions.evaluation import Expression

COLUMNS = {
    "a": [1, 2, 3, None],
    "b": [0.5, float("nan"), 3.0, 1.0],
    "class": ["x", "y", None, "x"],
    "B-V": [1, 0, 1, 0],
}


def kept(text, columns=COLUMNS):
    rows = len(columns["a"])
    return np.flatnonzero(
        Expression(text, "--where", columns).keeps(lambda name: pa.array(columns[name]), rows)
    ).tolist()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1 < a <= 3", [1, 2]),
        ("(a > 1) & (b > 1)", [2]),
        ("a == 1 or not b > 0.7", [0]),
        ("~(a == 1) | (b == 1)", [1, 2, 3]),
        ("b != 3", [0, 3]),
        ("isnull(a) OR isnull(b)", [1, 3]),
        ("class == 'x' and `B-V` > 0", [0]),
        ("a in (1, 3)", [0, 2]),
        ("a in (3)", [2]),
        ("(a > 0) ^ (b > 1)", [0]),
        ("bitwise_xor(a, 2) == 1", [2]),
        ("np.hypot(a, 4) == 5 and cos(radians(0)) == 1", [2]),
        ("coalesce(a, 0) == 0", [3]),
        ("coalesce(b, a, 0) == 2", [1]),
        ("coalesce(class, 'z') == 'z'", [2]),
        ("class == 'class' or startswith(class, 'B-V')", []),
        ("a & 2 == 2", [1, 2]),
    ],
)
def test_conditions(text, rows):
    assert kept(text) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('true')", "no meaning|no function|only columns"),
        ("a.__class__ > 1", "holds no objects"),
        ("open('f') > 1", "no function"),
        ("[x for x in a]", "missing|syntax"),
        ("a = 1", "write =="),
        ("a ^ 2 > 5", r"Write \*\* for a power"),
        ("B-V > 0", "`B-V` in backticks"),
        ("[Fe/H] < -1", r"backticks, as in `\[Fe/H\]`"),
        ("st_x(geometry) > 0", r"st_point\(x, y\)"),
        ("ST_MakePoint(a, b) > 0", r"st_point\(x, y\)"),
        ("st_area(st_buffer(a, 1)) > 0", "--distance"),
        ("\"class\" == 'x'", "`class` in backticks"),
        ('1 < "B-V"', "`B-V` in backticks"),
        ("\"class\" not in ('x', 'y')", "`class` in backticks"),
        ("lower(\"class\") == 'x'", "`class` in backticks"),
        ('isnull("a")', "`a` in backticks"),
        ("class < 11", "to_number"),
        ("class + 1 > 2", r"to_number\(class\)"),
        ("coalesce(class, 0) == 0", "between text and a number"),
        ("a < 1 & b < 2", "put brackets"),
        ("a + 1", "not a condition"),
        ("clas == 'x'", "Did you mean 'class'"),
        ("(" * 5000 + "a" + ")" * 5000, "nested"),
        ("a" + "+1" * 9000 + " > 0", "limit"),
        ("a > 1 or " * 100_000 + "b", "limit of 20000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(UsageError, match=message):
        kept(text)


@pytest.mark.slow
def test_any_text_gives_what_python_gives_or_a_usage_error():
    rng, compared = np.random.default_rng(0), 0
    columns = {"a": [-2, 1, 3, 7], "b": [0.5, -1.5, 3.0, 2.0]}
    terms = ["a", "b", "1", "2.5", "-a", "abs(b)", "(a + b)", "(a > 1)"]
    signs = [
        *"+-*/%<>" * 2,
        "==",
        "<=",
        "!=",
        "and",
        "or",
        "&",
        "|",
        "**",
        "//",
        "<<",
        "not",
        "(",
        ")",
        ",",
        "`",
        "'",
        ".",
        "9" * 30,
    ]
    for _ in range(4000):
        text = " ".join(
            rng.choice(signs if (n % 2) ^ (rng.random() < 0.03) else terms)
            for n in range(rng.choice([3, 5, 7]))
        )
        try:
            ours = kept(text, columns)
            theirs = [row for row in range(4) if eval(text, {"a": columns["a"][row], "b": columns["b"][row]})]
        except (UsageError, ZeroDivisionError):
            continue
        except (TypeError, ValueError):
            # Python has no order for the complex power of a negative number, and no negative shift.
            assert "**" in text or "<<" in text
            continue
        compared += 1
        assert ours == theirs or "**" in text, text
    assert compared > 500


def test_to_number_makes_stray_values_missing():
    assert kept("to_number(a) < 11", {"a": ["9.5", "<12", " 10.5", None, "11"]}) == [0, 2]


def test_a_time_with_no_zone_takes_that_of_the_column():
    times = pa.array([0, 3600], pa.timestamp("s", "+02:00"))
    assert kept("a > '1970-01-01 02:30'", {"a": times}) == [1]
    assert kept("a > '1970-01-01T00:30:00Z'", {"a": times}) == [1]
