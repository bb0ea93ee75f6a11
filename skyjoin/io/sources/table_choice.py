"""Which of a file's tables, sheets or layers are read."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa

from skyjoin.errors import InputError, SkyjoinError, UsageError
from skyjoin.io import faults
from skyjoin.io.columns import names as column_names
from skyjoin.io.contract import ReadOptions


class Choice(NamedTuple):
    indices: list[int]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def choose(names: Sequence[str], schema_of: Callable[[int], pa.Schema], options: ReadOptions) -> Choice:
    """Choose among several tables, where `--table` is `all` or was not given."""
    wants_position = options.table == faults.ALL_TABLES or options.position_columns is not None

    def has_position(schema: pa.Schema) -> bool:
        return column_names.has_position(schema, options.position_columns or ())

    schemas: dict[int, pa.Schema] = {}
    empty_count = 0
    for index in range(len(names)):
        try:
            schemas[index] = schema_of(index)
        except faults.EmptyTableError:
            empty_count += 1
        except SkyjoinError:
            # Once the table is found, the others are only compared with it, and need not be readable.
            is_found = any(map(has_position, schemas.values())) if wants_position else bool(schemas)
            if options.table == faults.ALL_TABLES or not is_found:
                raise
    if not schemas:
        raise InputError(f"is empty: none of its {len(names)} tables has a header or a row.")
    if len(names) - empty_count == 1:
        return Choice(list(schemas))
    with_position = [index for index, schema in schemas.items() if has_position(schema)]
    if options.table == faults.ALL_TABLES:
        return _all_tables(names, with_position or list(schemas), list(schemas))

    chosen = with_position[0] if wants_position and with_position else min(schemas)
    alike = [index for index, schema in schemas.items() if _columns(schema) == _columns(schemas[chosen])]
    if len(alike) > 1:
        together = faults.ALL_TABLES if alike == (with_position or list(schemas)) else _numbers(alike)
        advice = f"Read them as one with --table {together}, or pick one, as with --table {chosen + 1}."
        if any(schemas[index].names != schemas[chosen].names for index in alike):
            advice = (
                f"Their order or letter case differs, so read each in turn, as with --table {chosen + 1}."
            )
        raise UsageError(
            f"tables {faults.table_labels(names, alike)} have the same columns, so they may be parts of one "
            f"table. {advice}"
        )
    reason = ", the first with a position" if chosen > min(schemas) else ""
    label = faults.table_labels(names, [chosen])
    warning = f"has {len(names)} tables; using table {label}{reason}. --table picks another"
    return Choice([chosen], warnings=(warning,))


def _all_tables(names: Sequence[str], chosen: list[int], filled: list[int]) -> Choice:
    count = f"read {len(chosen)} of {len(names)} tables"
    left_out = [index for index in filled if index not in chosen]
    if not left_out:
        return Choice(chosen, notes=(count,))
    warning = f"{count}, leaving out those with no position: {faults.table_labels(names, left_out)}"
    return Choice(chosen, warnings=(warning,))


def _columns(schema: pa.Schema) -> set[str]:
    return {name.lower() for name in schema.names}


def _numbers(indices: Sequence[int]) -> str:
    return ",".join(str(index + 1) for index in indices)


def listed_in(table: str) -> list[str]:
    """The tables that a value of `--table` names: one, or several by their numbers.

    >>> listed_in("1,3"), listed_in("North, 2020")
    (['1', '3'], ['North, 2020'])
    """
    items = table.split(",")
    return list(dict.fromkeys(items)) if all(item.isdecimal() for item in items) else [table]
