"""`column.member`: a field of a struct, or a member of an object that a column holds as JSON."""

from collections.abc import Collection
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


def of(column: pa.Array, path: str) -> pa.Array:
    """JSON's numbers are doubles. It is missing where a row has no such member."""
    if pa.types.is_struct(column.type):
        if (name := owner_of(f"{path}.", [field.name for field in column.type])) is None:
            raise ValueError(f"is none of the members, {', '.join(field.name for field in column.type)}")
        member = pc.struct_field(column, [column.type.get_field_index(name)])
        return member if name == path else of(member, path[len(name) + 1 :])
    if not (arrays.is_text(column.type) or pa.types.is_null(column.type)):
        raise ValueError("is a member of a column that holds no objects")
    coded = column.cast(pa.large_string()).dictionary_encode()
    try:
        values = [_member(msgspec.json.decode(text or "null"), path) for text in coded.dictionary.to_pylist()]
        return pa.array(values).take(coded.indices)
    except msgspec.DecodeError:
        raise ValueError("is a member of a column whose text is not JSON") from None
    except pa.ArrowException:
        raise ValueError("is of one type in some rows and of another in others") from None


def _member(value: Any, path: str) -> Any:
    if not isinstance(value, dict) or (name := owner_of(f"{path}.", value)) is None:
        return None
    if name != path:
        return _member(value[name], path[len(name) + 1 :])
    return float(value[name]) if type(value[name]) is int else value[name]
