"""Layers: a small number for each combination of keys, by which an index keeps rows apart."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays

NO_LAYER = -1


class Layering:
    """Numbers the distinct rows of some columns, which have no nulls.

    >>> layering = Layering([pa.array([7, 7, 5]), pa.array(["a", "b", "a"])])
    >>> layering.layers.tolist(), layering.of([pa.array([5, 5]), pa.array(["a", "b"])]).tolist()
    ([0, 1, 2], [2, -1])
    """

    def __init__(self, columns: Sequence[pa.Array]) -> None:
        coded = columns[0].dictionary_encode()
        self._first_values = coded.dictionary
        # For each later column, its values, and their combinations with all the columns before it.
        self._later: list[tuple[pa.Array, pa.Array]] = []
        for column in columns[1:]:
            own = column.dictionary_encode()
            coded = _combined(coded.indices, own.indices, len(own.dictionary)).dictionary_encode()
            self._later.append((own.dictionary, coded.dictionary))
        self.layers = arrays.numbers(coded.indices)
        self.count = len(coded.dictionary)

    def of(self, columns: Sequence[pa.Array]) -> np.ndarray:
        """The layers of other rows, with `NO_LAYER` for a combination that was not among the first rows."""
        layers = pc.index_in(columns[0], self._first_values)
        for column, (values, combinations) in zip(columns[1:], self._later, strict=True):
            layers = pc.index_in(_combined(layers, pc.index_in(column, values), len(values)), combinations)
        return arrays.numbers(layers.fill_null(NO_LAYER))


def _combined(first: pa.Array, second: pa.Array, second_count: int) -> pa.Array:
    return pc.add(pc.multiply(first.cast(pa.int64()), second_count), second)
