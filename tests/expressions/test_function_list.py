"""The fixed list of functions: that the docs show all of it, and what is said of a name outside it."""

import re

import numpy as np
import pytest

import skyjoin
from skyjoin.expressions import operations, syntax
from skyjoin.query import functions
from tests.support.real_data import REPOSITORY

ROWS = {"ra": [1.0], "dec": [2.0], "x": [0.5]}


def test_the_table_in_the_docs_has_every_function_and_no_other():
    page = (REPOSITORY / "docs/functions.md").read_text()
    cells = [line.split("|")[2] for line in page.splitlines() if line.startswith("|")]
    shown = set(re.findall(r"`(\w+)\(", " ".join(cells)))
    public = {name for name in functions.with_own({}) if name.isidentifier()}
    assert shown == {*public, *syntax.AGGREGATES, "avg"}


def test_each_function_from_numpy_gives_numpy_s_value():
    rows, names = {"a": np.array([1, 1]), "b": np.array([2, 3])}, operations.FROM_NUMPY
    arguments = {name: list(rows)[: getattr(np, name).nin] for name in names}
    found = skyjoin.select(
        rows, columns=[f"{name}({', '.join(arguments[name])}) as `_{name}`" for name in names]
    )
    with np.errstate(divide="ignore"):
        for name in names:
            assert (
                found[f"_{name}"].to_pylist() == getattr(np, name)(*map(rows.get, arguments[name])).tolist()
            )


@pytest.mark.parametrize(
    "options",
    [
        {"aggregate": "argmin(x)"},
        {"aggregate": "1 + argmin(x, ra) as n"},
        {"aggregate": "sum(argmin(x))"},
        {"columns": "argmin(x)"},
        {"columns": "argmin(x) as n"},
        {"group_by": "argmin(x)"},
        {"order_by": "argmin(x) desc"},
        {"where": "argmin(x) > 0"},
    ],
    ids=str,
)
def test_an_unknown_function_is_named_as_that(options):
    with pytest.raises(skyjoin.UsageError, match=r"there is no function 'argmin'.*first\(x order by t\)"):
        skyjoin.select(ROWS, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "nextafter(x_1, 1) > 0"}, "no function 'nextafter'"),
        ({"match_if": "spacing(x_1) > x_2"}, "no function 'spacing'"),
        ({"on": "conj(x)"}, "no function 'conj'"),
        ({"err": "ldexp(x, 1):arcsec"}, "no function 'ldexp'"),
        ({"aggregate": "medain(x_2)"}, "no function 'medain'. Did you mean 'median'"),
        ({"where": "first(x_2) > 0"}, "only in aggregate="),
    ],
    ids=str,
)
def test_every_option_has_the_same_list(options, message):
    with pytest.raises(skyjoin.UsageError, match=message):
        skyjoin.xmatch(ROWS, ROWS, **({} if "err" in options else {"radius": 1}), **options)
