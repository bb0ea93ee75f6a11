import re
import sqlite3

import numpy as np
import pytest

from skyjoin import UsageError


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("ra, ^dex FROM sdss", "Did you mean 'dec'"),
        ("^RA FROM sdss", "Did you mean 'ra'"),
        ("ra FROM ^sdds", "Did you mean 'sdss'"),
        ("ra, ^sdss.gg FROM ps1, sdss", "Did you mean 'sdss.g'"),
        ("^sdss.* FROM ps1", "not in FROM"),
        ("^coss(dec) FROM sdss", "Did you mean 'cos'"),
        ("^later, ra as later FROM sdss", "no column 'later'"),
        ("ra, ^ra FROM sdss", "two columns"),
        ("ra ^FORM sdss", "needs FROM"),
        ('ra FROM sdss ORDER BY ^"g"', "backticks"),
        ("ra FROM sdss LIMIT ^-1", "one whole number"),
        ("ra FROM sdss GROUP BY ^0.5", "same for every row"),
        ("ra FROM sdss ^WERE g < 1", "Did you mean 'WHERE'"),
        ("ra FROM sdss INTO x ^WHERE g < 1", "out of place"),
        ("ra^, FROM sdss", "comma too many"),
        ("ra FROM sdss WHERE g ^= 1", "write =="),
        ("ra FROM sdss WHERE ^\"g\" == 'red'", "backticks"),
        ("ra FROM sdss WHERE ^g + 1", "not a condition"),
        ("ra FROM sdss WHERE\n  ^g < 'red'", "compares text with a number"),
        ("ra FROM sdss WHERE g ^BETWEEN 1 AND 2", "low <= x <= high"),
        ("ra FROM sdss WHERE g ^<> 1", "write !="),
        ("ra FROM ps1, sdss(matchedto=ps1, dmax=^5parsec)", "such as 5arcsec"),
        ("ra FROM sdss, ^ps1_exp", "link --on KEY"),
        ("ra FROM galex, ^sdss", "write sdss(matchedto=galex)"),
        ("ra FROM galex, sdss(matchedto=^galx)", "Did you mean 'galex'"),
        ("ra FROM ps1, sdss(^outter)", "Did you mean 'outer'"),
        ("ra FROM ps1, sdss(^nmax=2)", "goes with matchedto"),
        ("ra FROM ps1, sdss(matchedto=ps1, dmax=^-1)", "a size from 0"),
        ("ra FROM ps1, ps1_exp(matchedto=^ps1)", "no positions"),
        ("^ffitskw(ra, 'X') FROM sdss", "needs headers"),
        ("^__import__('os') FROM sdss", "no function"),
        ("^open('/etc/passwd') FROM sdss", "no function"),
        ("^np.load('x') FROM sdss", "no function"),
        ("^ra.__class__ FROM sdss", "no column"),
        ("^ra.tofile('x') FROM sdss", "no function"),
        ("(ra)^.real FROM sdss", "no meaning"),
        ("^" + "9" * 30 + " FROM sdss", "does not fit"),
    ],
)
def test_a_message_points_at_the_place(db, marked, message):
    with pytest.raises(UsageError) as caught:
        db.query(marked.replace("^", ""))
    first, _, pointer = str(caught.value).splitlines()
    assert message in first and pointer.index("^") - 2 == marked.index("^")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("ra, " * 10**6 + "dec FROM sdss", "100000 characters"),
        ("ra" + "+1" * 5000 + " FROM sdss", "limit of 200"),
        ("ra FROM ps1" + ", sdss" * 40, "at most 32 tables"),
    ],
    ids=["length", "depth", "tables"],
)
def test_limits(db, text, limit):
    with pytest.raises(UsageError, match=limit):
        db.query(text)


@pytest.mark.slow
def test_the_deepest_expression_and_a_long_chain_of_aliases_run(db):
    chain = "".join(f", a{n} + 1 as a{n + 1}" for n in range(1000))
    [row] = db.rows(f"exp_id{'+1' * 199} as a0{chain} FROM ps1_exp WHERE a1000 == 1199")
    assert row == tuple(range(199, 1200))


@pytest.mark.slow
def test_any_text_gives_what_sqlite_gives_or_a_usage_error(db):
    rng, compared, lite = np.random.default_rng(0), 0, sqlite3.connect(":memory:")
    lite.execute(
        "CREATE TABLE ps1_exp AS SELECT column1 AS exp_id FROM (VALUES (0), (1), (2), (3), (4), (5))"
    )
    query = "SELECT exp_id * 2 AS twice , abs ( 1 - exp_id ) , ps1_exp.exp_id FROM ps1_exp WHERE twice > 3"
    noise = [
        *query.split(),
        *"`'\"[];=.#\\\0\né\udc80",
        "and",
        "outer",
        "sdss",
        "matchedto",
        "1e999",
        "0x",
        "-",
        "+",
    ]
    for _ in range(1500):
        words = query.split()
        for _ in range(rng.integers(1, 3)):
            place = rng.integers(len(words))
            words[place : place + rng.integers(2)] = [
                noise[n] for n in rng.integers(len(noise), size=rng.integers(3))
            ]
        try:
            ours = db.rows(text := " ".join(words))
            theirs = sorted(lite.execute(text))
        except (UsageError, sqlite3.Error, UnicodeError):
            continue
        # SQLite reads "x" as a column, [x] as a name, and lets a column win over an alias.
        # Its table has no array column for * to give.
        if not re.search(r'["\[]|AS exp_id|(,|SELECT) \*', text):
            compared += 1
            assert ours == theirs, text
    assert compared > 100
    lite.close()
