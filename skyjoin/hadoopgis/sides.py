"""One side of a join, and the printing of pairs from two."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from joiner.pairs import Pairs
from joiner.predicates import UntestablePairError
from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.hadoopgis import lines
from skyjoin.hadoopgis.join_flags import SideFlags
from skyjoin.hadoopgis.matches import SkyMatch, TileMatch

_BETWEEN_SIDES = b"\x02"


class TaggedRows:
    """The rows of a block that have a position. `whole` is what each prints when no fields are chosen."""

    def __init__(self, rows: lines.Lines, whole: pa.Array, flags: SideFlags, match: TileMatch[Any]) -> None:
        self.block, self.is_on_sky = rows, isinstance(match, SkyMatch)
        self.positions = match.read(rows, flags.position_fields)
        self.items = match.items(self.positions)
        self.whole = self.printed = whole
        self.chosen = [rows.field(number, "chosen by -f") for number in flags.printed_fields]
        if self.chosen:
            self.printed = pc.binary_join_element_wise(*self.chosen, pa.scalar(b"\t", pa.large_binary()))

    def place(self, item: int) -> str:
        return self.block.place(self.positions.rows[item])


def print_pairs(left: TaggedRows, right: TaggedRows, batches: Iterable[Pairs], is_self_join: bool) -> None:
    """Print pairs of the sides' items. In a self-join a row does not pair with itself."""
    try:
        for batch in batches:
            pairs = batch._replace(
                left=left.positions.rows[batch.left], right=right.positions.rows[batch.right]
            )
            for run in lines.printable_runs((left.whole, pairs.left), (right.whole, pairs.right)):
                _print(
                    left,
                    right,
                    _distinct(left, right, pairs.where(run)) if is_self_join else pairs.where(run),
                )
    except UntestablePairError as error:
        raise InputError(
            f"{left.place(error.left_row)} and {right.place(error.right_row)}: {error.reason}. "
            "GEOS cannot compare them. Round either's coordinates."
        ) from None


def _distinct(left: TaggedRows, right: TaggedRows, pairs: Pairs) -> Pairs:
    differ = pc.not_equal(left.whole.take(pairs.left), right.whole.take(pairs.right))
    return pairs.where(arrays.flags(differ))


def _print(left: TaggedRows, right: TaggedRows, pairs: Pairs) -> None:
    parts = [left.printed.take(pairs.left), _BETWEEN_SIDES, right.printed.take(pairs.right)]
    if left.is_on_sky:
        parts += [b"\t", pa.array(pairs.score).cast(pa.large_string()).cast(pa.large_binary())]
    lines.write(*parts)
