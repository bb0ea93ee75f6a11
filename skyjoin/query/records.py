"""Arrow columns as the numpy arrays that a query's user gets."""

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.io.columns import plain_types


def values_of(column: pa.Array) -> np.ndarray:
    """A missing float is NaN and missing text is None. Whole numbers and flags are masked where missing."""
    item, shape, is_variable = plain_types.layout_of(column.type)
    if shape and not is_variable:
        return values_of(plain_types.items(column)).reshape(len(column), *shape)
    if column.null_count and not is_variable and (pa.types.is_integer(item) or pa.types.is_boolean(item)):
        filled = column.fill_null(pa.scalar(0).cast(item))
        return np.ma.MaskedArray(arrays.numbers(filled), arrays.numbers(column.is_null()))
    return arrays.numbers(column)


def of(batch: pa.RecordBatch) -> np.ndarray:
    """A structured array, which is a masked one only if a column has to be."""
    columns = dict(zip(batch.schema.names, map(values_of, batch.columns), strict=True))
    rows = np.empty(len(batch), [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    if any(map(np.ma.isMaskedArray, columns.values())):
        rows = np.ma.MaskedArray(rows, np.zeros(len(rows), np.ma.make_mask_descr(rows.dtype)))
    for name, values in columns.items():
        rows[name] = values
    return rows
