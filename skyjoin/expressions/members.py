"""`column.member`: a field of a struct, a value of a map, or a member of an object that is held as JSON."""

from collections.abc import Callable, Collection
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays


def owner_of(name: str, columns: Collection[str]) -> str | None:
    """The longest column name that `name` starts with, before a dot."""
    while name := name.rpartition(".")[0]:
        if name in columns:
            return name
    return None


def of(column: pa.Array, path: str, as_text: bool = False) -> pa.Array:
    """The member, which is missing where a row has none. JSON's numbers are doubles, or else `as_text`."""
    if not isinstance(column, pa.Array):
        raise TypeError("needs a column")
    if pa.types.is_map(column.type):
        key, _, rest = path.partition(".")
        member = pc.map_lookup(column, pa.scalar(key).cast(column.type.key_type), "first")
        return of(member, rest, as_text) if rest else member
    if pa.types.is_struct(column.type):
        if (name := owner_of(f"{path}.", [field.name for field in column.type])) is None:
            raise ValueError(f"is none of the members, {', '.join(field.name for field in column.type)}")
        member = pc.struct_field(column, [column.type.get_field_index(name)])
        return member if name == path else of(member, path[len(name) + 1 :], as_text)
    if not may_be_json(column.type):
        raise ValueError("is a member of a column that holds no objects")
    return _from_json(column, lambda value: _member(value, path), as_text)


def may_be_json(kind: pa.DataType) -> bool:
    return bool(arrays.is_text(kind) or pa.types.is_null(kind))


def item_of_json(column: pa.Array, index: int) -> pa.Array:
    """The element of each JSON list, from 0. It is missing where a row has none."""
    return _from_json(
        column, lambda value: value[index] if isinstance(value, list) and 0 <= index < len(value) else None
    )


def length(*values: Any) -> pa.Array:
    """How many elements each list has. It may be held as JSON."""
    if len(values) != 1 or not isinstance(values[0], pa.Array):
        raise TypeError("takes one column of lists")
    lists = values[0]
    if may_be_json(lists.type):
        return _from_json(lists, _length_of_list).cast(pa.int64())
    if pa.types.is_map(lists.type):
        lists = lists.cast(pa.list_(pa.struct([lists.type.key_field, lists.type.item_field])))
    if not hasattr(lists, "value_lengths"):
        raise TypeError(f"counts the elements of lists, and was given {lists.type}")
    return pc.list_value_length(lists).cast(pa.int64())


def _length_of_list(value: Any) -> int | None:
    if value is not None and not isinstance(value, list):
        raise ValueError("counts the elements of lists, and was given other JSON")
    return None if value is None else len(value)


def _from_json(column: pa.Array, part_of: Callable[[Any], Any], as_text: bool = False) -> pa.Array:
    """A part of each JSON value. One that is itself a list or an object stays JSON, whatever it holds."""
    coded = column.cast(pa.large_string()).dictionary_encode()
    try:
        parts = (part_of(msgspec.json.decode(text or "null")) for text in coded.dictionary.to_pylist())
        values = [msgspec.json.encode(one).decode() if isinstance(one, dict | list) else one for one in parts]
        if as_text:
            texts = [None if value is None else str(value) for value in values]
            return pa.array(texts, pa.large_string()).take(coded.indices)
        return pa.array([_as_double(one) if type(one) is int else one for one in values]).take(coded.indices)
    except msgspec.DecodeError:
        raise ValueError("needs lists or objects, and was given a column whose text is not JSON") from None
    except pa.ArrowException:
        raise ValueError("is of one type in some rows and of another in others") from None


def _member(value: Any, path: str) -> Any:
    if not isinstance(value, dict) or (name := owner_of(f"{path}.", value)) is None:
        return None
    if name != path:
        return _member(value[name], path[len(name) + 1 :])
    return value[name]


def _as_double(integer: int) -> float:
    if abs(integer) < 2**63 and float(integer) != integer:
        raise ValueError(f"holds {integer}, which has too many digits for a double. Put it in to_integer()")
    return float(integer)
