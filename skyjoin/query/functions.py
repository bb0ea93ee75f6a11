"""The functions that queries have besides those of any expression: `ffitskw`, and the user's own."""

import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.expressions.operations import FUNCTIONS, Operation, Value
from skyjoin.io.columns import plain_types

_CARD_LENGTH = 80


def with_own(own: Mapping[str, Callable[..., Any]]) -> dict[str, Operation]:
    return {**FUNCTIONS, "ffitskw": ffitskw, **{name: partial(_called, one) for name, one in own.items()}}


def _called(function: Callable[..., Any], *values: Value) -> Value:
    """A user's function sees numpy arrays, and its result is missing wherever it is masked."""
    columns = [value for value in values if isinstance(value, pa.Array)]
    try:
        result = function(
            *(plain_types.to_numpy(one) if isinstance(one, pa.Array) else one for one in values)
        )
    except Exception as error:
        raise ValueError(f"raised {type(error).__name__}: {error}") from error
    if np.isscalar(result):
        return np.asarray(result).item()
    result = result if isinstance(result, np.ndarray) else np.asarray(result)
    if not columns or result.shape[:1] != (len(columns[0]),):
        raise ValueError("must return one value for each row")
    # A copy, since the function may fill the same array again at its next call.
    return reduce(pa.FixedSizeListArray.from_arrays, result.shape[:0:-1], pa.array(result.flatten()))


def ffitskw(headers: Value, keyword: Value, default: Value = None) -> Value:
    """A keyword's value in each FITS header. Numbers are floats. Each distinct header is read once."""
    if not isinstance(headers, pa.Array) or not isinstance(keyword, str) or isinstance(default, pa.Array):
        raise TypeError('takes a column of headers, a "KEYWORD", and perhaps a constant default')
    if not any(test(headers.type) for test in (arrays.is_text, arrays.is_binary, pa.types.is_null)):
        raise TypeError(f"needs headers as text or bytes, and not {headers.type}")
    coded = headers.cast(pa.large_binary()).dictionary_encode(null_encoding="encode")
    found = [_value_in(header or b"", keyword) for header in coded.dictionary.to_pylist()]
    values = [default if value is None else value for value in [*found, None]]
    try:
        column = pa.array([float(value) if type(value) is int else value for value in values])
    except pa.ArrowException:
        raise ValueError(f"finds that {keyword} is text in one place and a number in another") from None
    return column.take(coded.indices)


@lru_cache(maxsize=256)
def _value_in(header: bytes, keyword: str) -> object:
    from astropy.io import fits

    text = header.decode("latin-1")
    separator = "\n" if "\n" in text[: _CARD_LENGTH + 2] else ""
    with warnings.catch_warnings(action="ignore"):
        try:
            value = fits.Header.fromstring(text, separator).get(keyword)
        except fits.VerifyError:
            raise ValueError(f"cannot read the card {keyword} of a header") from None
    return value if isinstance(value, str | int | float) else None
