"""Times with no zone beside times with an offset, which have two readings.

An expression refuses such a pair when it meets one. A search by key or window may keep the two apart, and
that must not pass for no match. So each block reports the kinds that it holds, and the tally refuses a mix.
"""

import numpy as np
import pyarrow as pa

from skyjoin.criteria.conditions.terms import Term
from skyjoin.expressions import tally, times
from skyjoin.expressions.tally import TextKind


def report(terms: tuple[Term, Term], values: pa.Array, found: times.ParsedTimes, rows: np.ndarray) -> None:
    """`values` are those of either term, and `rows` says which of them are compared as the times `found`."""
    kinds = {TextKind.TIME: rows & ~found.has_zone, TextKind.OFFSET_TIME: rows & (found.offset_s != 0)}
    examples = {kind: str(values[int(some.argmax())]) for kind, some in kinds.items() if some.any()}
    if examples:
        places_in_condition = " ".join(str(term.tree.position) for term in terms)
        tally.report(tally.Tally(compared_times={places_in_condition: examples}))
