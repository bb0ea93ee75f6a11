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


def of(column: pa.Array, path: str, as_text: bool = False) -> pa.Array:
    """The member, which is missing where a row has none. JSON's numbers are doubles, or else `as_text`."""
    if pa.types.is_struct(column.type):
        if (name := owner_of(f"{path}.", [field.name for field in column.type])) is None:
            raise ValueError(f"is none of the members, {', '.join(field.name for field in column.type)}")
        member = pc.struct_field(column, [column.type.get_field_index(name)])
        return member if name == path else of(member, path[len(name) + 1 :], as_text)
    if not (arrays.is_text(column.type) or pa.types.is_null(column.type)):
        raise ValueError("is a member of a column that holds no objects")
    coded = column.cast(pa.large_string()).dictionary_encode()
    try:
        values = [_member(msgspec.json.decode(text or "null"), path) for text in coded.dictionary.to_pylist()]
        if as_text:
            texts = [None if value is None else str(value) for value in values]
            return pa.array(texts, pa.large_string()).take(coded.indices)
        return pa.array([_as_double(one) if type(one) is int else one for one in values]).take(coded.indices)
    except msgspec.DecodeError:
        raise ValueError("is a member of a column whose text is not JSON") from None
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
