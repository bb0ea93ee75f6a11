"""Join each ROW of standard input with the rows of the file hgskewinput, which must fit in memory."""

import argparse
import sys
from typing import NoReturn

from skyjoin.errors import InputError
from skyjoin.hadoopgis import command, join_flags, lines
from skyjoin.hadoopgis.sides import TaggedRows, print_pairs

_SMALL_SIDE = "hgskewinput"


def main() -> NoReturn:
    command.run(join_flags.parser("skewresque", __doc__), _join)


def _join(options: argparse.Namespace) -> None:
    join = join_flags.join_of(options)
    rights = [TaggedRows(rows, rows.text, join.right, join.match) for rows in _small_side()]
    for rows in map(lines.Lines.without_blanks, lines.read_blocks(sys.stdin.buffer)):
        left = TaggedRows(rows, rows.text, join.left, join.match)
        for right in rights:
            print_pairs(left, right, join.match.search(left.items, right.items), join.is_self_join)


def _small_side() -> list[lines.Lines]:
    """The whole file as one block, or no block if it is empty."""
    try:
        with open(_SMALL_SIDE, "rb") as file:
            blocks = list(lines.read_blocks(file, _SMALL_SIDE))
    except FileNotFoundError:
        raise InputError(
            f"there is no file {_SMALL_SIDE} in the working folder. "
            f"Link side 2 to that name, or on Hadoop add -files URI#{_SMALL_SIDE}."
        ) from None
    return [lines.concatenated(blocks).without_blanks()] if blocks else []
