"""pandas's categoricals, whose values travel plain, and get their type back in a result that is a frame.

A column's tag is only a digest of its type, since the categories may be too many for a plan.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from skyjoin import arrays
from skyjoin.io.columns import uniform_types


def is_categorical(dtype: object) -> bool:
    return getattr(dtype, "name", None) == "category"


def key_of(dtype: Any) -> str:
    import pandas as pd

    digest = xxhash.xxh3_128(f"{dtype.ordered} {dtype.categories.dtype}".encode())
    digest.update(pd.util.hash_pandas_object(dtype.categories).to_numpy().tobytes())
    return digest.hexdigest()


def of_inputs(inputs: Sequence[object]) -> dict[str, Any]:
    """The inputs' categorical types, by their keys."""
    return {key_of(dtype): dtype for table in inputs for dtype in _dtypes(table) if is_categorical(dtype)}


def _dtypes(table: Any) -> Iterator[object]:
    is_frame = isinstance(table, getattr(sys.modules.get("pandas"), "DataFrame", ()))
    if isinstance(table, Mapping):
        yield from (getattr(column, "dtype", None) for column in table.values())
    elif is_frame:
        yield from table.dtypes
        yield from getattr(table.index, "dtypes", [table.index.dtype])


def restored(column: pa.Array, dtype: Any) -> Any:
    """The values of a column that came from a categorical of that type, as one again."""
    import pandas as pd

    typed = pa.array(dtype.categories)
    categories = uniform_types.uniform_column(typed, pa.field("categories", typed.type))
    codes = _as_index(categories).get_indexer(_as_index(column.drop_null()))
    all_codes = np.full(len(column), -1)
    all_codes[arrays.flags(column.is_valid())] = codes
    return pd.Categorical.from_codes(all_codes, dtype=dtype)


def _as_index(values: pa.Array) -> Any:
    """The intervals that `pandas.cut` makes are structs in Arrow."""
    import pandas as pd

    if pa.types.is_struct(values.type):
        return pd.MultiIndex.from_arrays([member.to_pandas() for member in values.flatten()])
    return pd.Index(values.to_pandas())
