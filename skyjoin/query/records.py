"""Arrow columns as the numpy arrays that a query's user gets."""

from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin.io.columns import plain_types


class _MaskedRecords(np.ma.MaskedArray):
    def __getattr__(self, name: str) -> Any:
        if name in (self.dtype.names or ()):
            return self[name]
        raise AttributeError(name)


def of(batch: pa.RecordBatch) -> np.ndarray:
    """A structured array whose columns are attributes too. It is a masked one only if a column has to be."""
    columns = dict(zip(batch.schema.names, map(plain_types.to_numpy, batch.columns), strict=True))
    rows = np.empty(len(batch), [(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    if any(map(np.ma.isMaskedArray, columns.values())):
        rows = _MaskedRecords(rows, np.zeros(len(rows), np.ma.make_mask_descr(rows.dtype)))
    for name, values in columns.items():
        rows[name] = values
    return rows if isinstance(rows, _MaskedRecords) else rows.view(np.recarray)
