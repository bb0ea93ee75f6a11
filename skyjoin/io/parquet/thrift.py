"""Thrift's compact protocol, in which Parquet keeps its page headers and its footer.

A struct is read without its definition, and keeps the type of each field, so that it can be written again.
"""

import io
from typing import Any, NamedTuple

_STOP, _TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST = range(10)
_STRUCT = 12
_INTEGERS = (_I16, _I32, _I64)
# In a list, a boolean takes a byte. In a struct, its type is its value.
_FIXED_BYTES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}
_LONG_LIST = 15
_LARGEST_STEP = 15


class Struct(dict[int, Any]):
    """The values of a struct's fields, by their numbers."""

    def __init__(self) -> None:
        self.kinds: dict[int, int] = {}


class List(NamedTuple):
    kind: int
    items: list[Any]
    """A struct may be given as the bytes that `encoded` made of it."""


def read_struct(stream: io.BytesIO) -> Struct:
    """Raises IndexError if the stream ends too soon, and ValueError if it holds no struct."""
    fields, number = Struct(), 0
    while (byte := stream.read(1)[0]) != _STOP:
        step, kind = divmod(byte, 16)
        number = number + step if step else _read_signed(stream)
        fields.kinds[number] = kind
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _read_value(stream, kind)
    return fields


def _read_value(stream: io.BytesIO, kind: int) -> Any:
    if kind in _INTEGERS:
        return _read_signed(stream)
    if kind == _STRUCT:
        return read_struct(stream)
    if kind == _LIST:
        count, item_kind = divmod(stream.read(1)[0], 16)
        if count == _LONG_LIST:
            count = _read_unsigned(stream)
        return List(item_kind, [_read_value(stream, item_kind) for _ in range(count)])
    if kind != _BINARY and kind not in _FIXED_BYTES:
        raise ValueError("its metadata is damaged")
    size_bytes = _read_unsigned(stream) if kind == _BINARY else _FIXED_BYTES[kind]
    if size_bytes >= 1 << 31 or len(content := stream.read(size_bytes)) < size_bytes:
        raise IndexError("the stream ends inside a value")
    return content


def _read_unsigned(stream: io.BytesIO) -> int:
    value = shift = 0
    while True:
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
        shift += 7


def _read_signed(stream: io.BytesIO) -> int:
    zigzag = _read_unsigned(stream)
    return (zigzag >> 1) ^ -(zigzag & 1)


def encoded(fields: Struct) -> bytes:
    out, last = bytearray(), 0
    for number, value in fields.items():
        kind = fields.kinds[number]
        if 0 < number - last <= _LARGEST_STEP:
            out.append((number - last) * 16 + kind)
        else:
            out.append(kind)
            _write_value(out, _I16, number)
        if kind not in (_TRUE, _FALSE):
            _write_value(out, kind, value)
        last = number
    out.append(_STOP)
    return bytes(out)


def _write_value(out: bytearray, kind: int, value: Any) -> None:
    if kind in _INTEGERS:
        _write_unsigned(out, (value << 1) ^ (value >> 63))
    elif kind == _LIST:
        out.append(min(len(value.items), _LONG_LIST) * 16 + value.kind)
        if len(value.items) >= _LONG_LIST:
            _write_unsigned(out, len(value.items))
        for item in value.items:
            _write_value(out, value.kind, item)
    elif isinstance(value, Struct):
        out += encoded(value)
    else:
        if kind == _BINARY:
            _write_unsigned(out, len(value))
        out += value


def _write_unsigned(out: bytearray, value: int) -> None:
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
