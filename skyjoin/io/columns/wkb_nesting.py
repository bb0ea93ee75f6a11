"""How deep WKB is nested. GEOS recurses once for each level, until the stack is gone."""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays

_POINT, _POLYGON, _LINES = 1, 3, (2, 8)
_HEAD_BYTES = 9
_HAS_Z, _HAS_M, _HAS_SRID = 1 << 31, 1 << 30, 1 << 29
_COLLECTIONS = [kind + 1000 * dimensions for kind in (4, 5, 6, 7, 9, 10, 11, 12) for dimensions in range(4)]
_HEADS = [
    *(f"01{kind & 255:02x}{kind >> 8:02x}00.." for kind in _COLLECTIONS),
    *(f"00..00{kind:04x}" for kind in _COLLECTIONS),
]
_HEX_HEAD = "(?i)" + "|".join(_HEADS)
_BINARY_HEAD = "(?s)" + "|".join(
    "".join("." if head[n] == "." else f"\\x{head[n : n + 2]}" for n in range(0, 10, 2)) for head in _HEADS
)


def too_deep(column: pa.Array, limit: int) -> np.ndarray:
    """For WKB, or for text that is all hex WKB. Only a row with that many collections is walked through."""
    is_hex, found = arrays.is_text(column.type), np.zeros(len(column), bool)
    long = np.flatnonzero(arrays.flags(pc.greater(pc.binary_length(column), limit * _HEAD_BYTES)))
    heads = pc.count_substring_regex(column.take(long), _HEX_HEAD if is_hex else _BINARY_HEAD)
    for row in long[arrays.numbers(heads) > limit].tolist():
        value = column[row].as_py()
        found[row] = _passes(bytes.fromhex(value[: len(value) // 2 * 2]) if is_hex else value, limit)
    return found


def _passes(data: bytes, limit: int) -> bool:
    place, members_left = 0, [1]
    try:
        while members_left and len(members_left) <= limit + 1:
            if not members_left[-1]:
                members_left.pop()
                continue
            members_left[-1] -= 1
            word = "<I" if data[place] else ">I"
            (code,) = struct.unpack_from(word, data, place + 1)
            extra, kind = divmod(code & 0xFFFF, 1000)
            point_bytes = 8 * (
                2 + bool(code & _HAS_Z or extra in (1, 3)) + bool(code & _HAS_M or extra in (2, 3))
            )
            place += 5 + 4 * bool(code & _HAS_SRID)
            if kind == _POINT:
                place += point_bytes
                continue
            (count,), place = struct.unpack_from(word, data, place), place + 4
            if kind in _LINES:
                place += count * point_bytes
            elif kind == _POLYGON:
                for _ in range(count):
                    place += 4 + struct.unpack_from(word, data, place)[0] * point_bytes
            else:
                members_left.append(count)
    except (IndexError, struct.error):
        return False
    return bool(members_left)
