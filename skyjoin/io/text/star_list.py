"""A telescope's star list, as Keck and Lick take it, handed on as CSV.

A line has a name that may hold spaces, a sexagesimal position, an equinox, any `keyword=value` pairs, and any
comment. There is no header.
"""

import csv
import re
from pathlib import Path

from skyjoin.errors import InputError, excerpt
from skyjoin.io import faults
from skyjoin.io.columns import names as column_names
from skyjoin.io.contract import ReadOptions

_COLUMNS = ("name", "RAh", "RAm", "RAs", "DEd", "DEm", "DEs", "equinox", "keywords", "comment")
_MINUTES_AND_SECONDS = r"(?:\s+|:)([0-5]?\d)(?:\s+|:)(\d\d?(?:\.\d*)?)"
_STAR = re.compile(
    rf"\s*(\S.{{0,40}}?)\s+([0-2]?\d){_MINUTES_AND_SECONDS}\s+([-+]?\d\d?){_MINUTES_AND_SECONDS}"
    r"\s+([BJ]?(?:1950|2000)(?:\.0*)?|APP)(?:\s+([^#]*))?(?:#(.*))?"
)


def is_star_list(first_lines: list[str]) -> bool:
    """Whether the first line is a star, and so no header, and most others are too."""
    are_stars = [_STAR.fullmatch(line) is not None for line in first_lines if not _is_skipped(line)]
    return bool(are_stars) and are_stars[0] and 2 * sum(are_stars) > len(are_stars)


def is_ragged(first_lines: list[str]) -> bool:
    """Whether the stars have different numbers of words, and so are no table with spaces as its delimiter."""
    return len({len(_words(line)) for line in first_lines if not _is_skipped(line)}) > 1


def has_names_in_comment(first_lines: list[str]) -> bool:
    """Whether the comment above the first star is a header, which names each field and a position."""
    lines = [line for line in first_lines if line.strip()]
    first = next(number for number, line in enumerate(lines) if not _is_skipped(line))
    names = lines[first - 1].lstrip("# ").split() if first else []
    return len(names) == len(_words(lines[first])) and {"ra", "dec"} <= column_names.roles_named(names)


def _words(line: str) -> list[str]:
    return re.split(r"\s#", line)[0].split()


def convert(path: Path, options: ReadOptions, text: Path) -> tuple[str, ...]:
    """The header takes the place of a comment above the stars, if there is one, to keep the line numbers."""
    faults.choose_table([""], options.table)
    with (
        faults.reading("a star list"),
        path.open(encoding=options.encoding or "utf-8-sig") as lines,
        text.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_COLUMNS)
        for number, line in enumerate(lines, 1):
            if not _is_skipped(line):
                writer.writerow(_fields(line.rstrip(), number))
            elif number > 1:
                writer.writerow([])
    return ()


def _is_skipped(line: str) -> bool:
    return not line.strip() or line.lstrip().startswith("#")


def _fields(line: str, number: int) -> list[str]:
    star = _STAR.fullmatch(line)
    if star is None:
        raise InputError(
            f"line {number}, {excerpt(line)}, is no star: a name, RA as HH MM SS, Dec as DD MM SS, and an "
            "equinox. Mend it, or put a # before it."
        )
    return [field.strip() for field in star.groups("")]
