"""Text that FITS cannot hold, percent-encoded as in a URL. The standard allows printable ASCII alone."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays

_PERCENT = ord("%")
_HEX_DIGITS = np.frombuffer(b"0123456789ABCDEF", np.uint8)
_HEX_VALUES = np.full(256, -1, np.int16)
_HEX_VALUES[_HEX_DIGITS] = np.arange(16)


def is_printable(data: np.ndarray) -> bool:
    return bool(data.min(initial=ord(" ")) >= ord(" ") and data.max(initial=0) <= ord("~"))


def encoded(text: pa.Array) -> pa.Array:
    """The text with each `%`, and each byte that is not printable ASCII, as `%XX`.

    >>> encoded(pa.array(["5 µm, 10%", None], pa.large_string())).to_pylist()
    ['5 %C2%B5m, 10%25', None]
    """
    data, offsets = arrays.bytes_and_offsets(text)
    places = np.flatnonzero((data < ord(" ")) | (data > ord("~")) | (data == _PERCENT))
    if not len(places):
        return text
    digits = _HEX_DIGITS[np.column_stack([data[places] >> 4, data[places] & 15])]
    longer = np.insert(data, np.repeat(places + 1, 2), digits.ravel())
    longer[places + 2 * np.arange(len(places))] = _PERCENT
    result = arrays.from_bytes(longer, offsets + 2 * np.searchsorted(places, offsets), pa.large_string())
    return pc.if_else(text.is_valid(), result, None)


def decoded(text: pa.Array) -> pa.Array:
    """The converse of `encoded`, as bytes, of a column with no nulls. Any other `%` stays as it is.

    >>> decoded(pa.array(["10%25", "%4", "1%"], pa.large_string())).to_pylist()
    [b'10%', b'%4', b'1%']
    """
    data, offsets = arrays.bytes_and_offsets(text)
    places = np.flatnonzero(data == _PERCENT)
    places = places[places + 2 < offsets[np.searchsorted(offsets, places, side="right")]]
    high, low = _HEX_VALUES[data[places + 1]], _HEX_VALUES[data[places + 2]]
    is_escape = (high >= 0) & (low >= 0)
    places, shorter = places[is_escape], data.copy()
    shorter[places] = (16 * high + low)[is_escape]
    shorter = np.delete(shorter, np.concatenate([places + 1, places + 2]))
    return arrays.from_bytes(shorter, offsets - 2 * np.searchsorted(places, offsets))
