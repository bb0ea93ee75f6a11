"""`list`, `nest`, `first` and `last`: the aggregates that put a group's rows in order.

An item is a struct whose fields are numbered: the value, the keys of `order by`, and then the columns that
give the order of `--ordered`. Those last differ between any two rows, so no tie is left to the tiling.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle import sorting
from skyjoin.errors import UsageError
from skyjoin.results import sort_keys
from skyjoin.results.columns import OutputColumn
from skyjoin.results.description import Aggregate


def operand_of(plan: Plan, aggregate: Aggregate, values_of: Callable[[OutputColumn], pa.Array]) -> pa.Array:
    """The value and the sort keys of each row, as a struct."""
    values = [sort_keys.without_nan(values_of(column)) for column in aggregate.operands]
    if aggregate.function == "nest":
        values = [pa.StructArray.from_arrays(values, [column.name for column in aggregate.operands])]
    for column, _ in aggregate.order_by:
        key = values_of(column)
        if pa.types.is_nested(key.type):
            raise UsageError(f"{aggregate.function} cannot order by {column.name!r}, which holds {key.type}.")
        values.append(sort_keys.sortable(plan, column, key))
    return _numbered(values)


def _numbered(columns: Sequence[pa.Array]) -> pa.Array:
    return pa.StructArray.from_arrays(columns, [str(number) for number in range(len(columns))])


def has_value(aggregate: Aggregate, operand: pa.Array) -> np.ndarray:
    """Which rows have a value. For `nest`, that is one in any field."""
    values = operand.field(0)
    columns = values.flatten() if aggregate.function == "nest" else [values]
    return np.asarray(np.any([arrays.flags(column.is_valid()) for column in columns], axis=0))


def may_be_an_end(aggregate: Aggregate, operand: pa.Array, is_matched: np.ndarray) -> np.ndarray:
    """Which rows `first` or `last` chooses among. A row with no time is neither earliest nor latest."""
    are_candidates = is_matched | has_value(aggregate, operand)
    if aggregate.order_by:
        are_candidates &= arrays.flags(operand.field(1).is_valid())
    return np.asarray(are_candidates)


def items_of(operand: pa.Array, row_order: Sequence[pa.Array], are_items: np.ndarray) -> pa.Array:
    items = _numbered([*operand.flatten(), *row_order])
    return items if are_items.all() else items.filter(are_items)


def order_of(aggregate: Aggregate, lists: pa.Array) -> np.ndarray:
    """The places of the lists' items, with each list in order."""
    items = pa.RecordBatch.from_struct_array(lists.flatten())
    descending = {str(number) for number, key in enumerate(aggregate.order_by, 1) if key.descends}
    keys = [(name, "descending" if name in descending else "ascending") for name in items.schema.names[1:]]
    return sorting.order_of(items.append_column("list", lists.value_parent_indices()), ["list", *keys])


def ends_of(aggregate: Aggregate, lists: pa.Array) -> pa.Array:
    """Each list with only the item that `first` or `last` would take."""
    lengths = np.diff(arrays.numbers(lists.offsets))
    if lengths.max(initial=0) <= 1:
        return lists
    stops = np.cumsum(lengths)
    places = stops - lengths if aggregate.function == "first" else stops - 1
    ends = order_of(aggregate, lists)[places[lengths > 0]]
    return lists_of(lengths > 0, arrays.copy_rows(lists.flatten(), ends))


def only_items(lists: pa.Array) -> pa.Array:
    """Each list's one item, which is missing where the list is empty."""
    lengths = np.diff(arrays.numbers(lists.offsets))
    return lists.flatten().take(pa.array(np.cumsum(lengths) - 1, mask=lengths == 0))


def sorted_values(aggregate: Aggregate, lists: pa.Array) -> pa.Array:
    """The result of `list` or `nest`."""
    values = arrays.copy_rows(lists.flatten().field(0), order_of(aggregate, lists))
    return lists_of(np.diff(arrays.numbers(lists.offsets)), values)


def lists_of(lengths: np.ndarray, items: pa.Array) -> pa.Array:
    """The items, cut into lists of those lengths."""
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), items)
