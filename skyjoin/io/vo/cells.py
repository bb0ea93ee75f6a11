"""Building text a column at a time, for the typed formats that are stored as text."""

from collections.abc import Mapping
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays


def constant(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    """Columns and constants end to end in each row, which is null if any part is."""
    columns = [constant(part) if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*columns)


def replaced(text: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    """Each replacement is made in turn."""
    for old, new in replacements.items():
        text = pc.replace_substring(text, old, new)
    return text


def listed(texts: pa.Array, lists: pa.Array, separator: str) -> pa.Array:
    """For each of `lists`, the texts of its elements joined. `texts` follows `lists.flatten()`."""
    offsets = np.concatenate([[0], np.cumsum(arrays.numbers(pc.list_value_length(lists).fill_null(0)))])
    grouped = pa.LargeListArray.from_arrays(offsets, texts, mask=lists.is_null())
    return pc.binary_join(grouped, constant(separator))


def write_all(text: pa.Array, file: IO[bytes]) -> None:
    file.write(arrays.bytes_and_offsets(text)[0].data)
