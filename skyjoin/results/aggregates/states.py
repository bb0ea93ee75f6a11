"""Partial aggregates. A row of a batch of states stands for some rows of one group, and states combine.

Its columns are `key N`, and for the Nth function some of `count N`, `sum N`, `squares N` (about the mean),
`min N`, `max N`, `any N`, `end N` and `items N`. An end is a list of at most one item: the first or the last
so far. Items are a list of all the values, for what no summary can stand for. `any` is a list too, of a value
that only one of a group's states has, so that it takes no room in the others.
"""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.engine.shuffle import sorting
from skyjoin.errors import UsageError
from skyjoin.results.aggregates import quantiles, sequences
from skyjoin.results.aggregates.calls import ENDS, LISTS, ON_NUMBERS, QUANTILES, SEQUENCES, UNION
from skyjoin.results.aggregates.sequences import lists_of
from skyjoin.results.description import Aggregate
from skyjoin.results.sort_keys import comparable, without_nan
from skyjoin.runners import startup

# No sum of 64-bit numbers that a computer could make overflows this.
_EXACT = pa.decimal128(38, 0)
_KERNELS = {"count": "sum", "sum": "sum", "min": "min", "max": "max"}
_LISTED = ("items", "end", "any")
_LEAST_SHARE_LEFT_APART = 0.75
_SUMMED = ("count", "sum", "mean", "std")


class Items(NamedTuple):
    """Which rows are the items of lists, and in what order."""

    order: Sequence[pa.Array]
    are_listed: np.ndarray
    are_matched: np.ndarray
    """False for the rows that an outer join adds."""


def load_kernels() -> None:
    """Arrow's grouped kernels take a while to load, and workers that are forked later inherit them."""
    with startup.hiding("pyarrow.dataset") if startup.is_command_line else nullcontext():
        import_module("pyarrow.acero")


def of_rows(
    keys: Sequence[pa.Array], aggregates: Sequence[Aggregate], values: Sequence[pa.Array], items: Items
) -> pa.RecordBatch:
    """A state for each row."""
    columns = {f"key {number}": comparable(key) for number, key in enumerate(keys)}
    return extended(pa.record_batch(columns), 0, aggregates, values, items)


def extended(
    states: pa.RecordBatch,
    first: int,
    aggregates: Sequence[Aggregate],
    values: Sequence[pa.Array],
    items: Items | None = None,
) -> pa.RecordBatch:
    """With more aggregates, numbered from `first`, that each have one value for each state."""
    for number, (aggregate, column) in enumerate(zip(aggregates, values, strict=True), first):
        column = without_nan(column) if aggregate.function in _SUMMED else comparable(column)
        for name, state in _states(aggregate, column, items):
            states = states.append_column(f"{name} {number}", state)
    return states


def _states(aggregate: Aggregate, column: pa.Array, items: Items | None) -> Iterator[tuple[str, pa.Array]]:
    function = aggregate.function
    if function in ON_NUMBERS:
        is_whole = pa.types.is_integer(column.type) or getattr(column.type, "scale", None) == 0
        if not (is_whole or pa.types.is_boolean(column.type)):
            column = _doubles(column, function)
        elif function in ("sum", "mean"):
            column = (column.cast(pa.int8()) if column.type == pa.bool_() else column).cast(_EXACT)
        else:
            column = column.cast(pa.float64(), safe=False)
    if function in ("count", "mean", "std"):
        counts = column.is_valid() if column.null_count else pa.array(np.ones(len(column), np.int64))
        yield "count", counts.cast(pa.int64())
    if function in ("sum", "mean", "std"):
        yield "sum", column
    if function == "std":
        yield "squares", pa.array(np.zeros(len(column)))
    if function in ("min", "max", "any"):
        yield function, column
    if function in (*QUANTILES, "count_distinct", UNION):
        is_given = arrays.flags(column.is_valid())
        yield "items", lists_of(is_given, pa.StructArray.from_arrays([column], ["0"]).filter(is_given))
    if function in SEQUENCES:
        assert items
        if function in LISTS:
            name, are_items = "items", items.are_listed
        else:
            name, are_items = "end", sequences.may_be_an_end(aggregate, column, items.are_matched)
        yield name, lists_of(are_items, sequences.items_of(column, items.order, are_items))


def _doubles(column: pa.Array, function: str) -> pa.Array:
    if not any(test(column.type) for test in (pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)):
        raise UsageError(
            f"{function} needs numbers, and was given {str(column.type).removeprefix('large_')}."
        )
    return column.cast(pa.float64())


def keys_in(states: pa.RecordBatch) -> list[str]:
    return [name for name in states.schema.names if name.startswith("key")]


def partly_combined(states: pa.RecordBatch, aggregates: Sequence[Aggregate]) -> pa.RecordBatch:
    """Fewer states to send, unless nearly each is of another group, as the detections of one night are."""
    keys = _integer_keys(states)
    if keys is not None and any(name.startswith("items") for name in states.schema.names):
        group_count = np.count_nonzero(np.diff(np.sort(keys))) + 1
        if group_count > _LEAST_SHARE_LEFT_APART * len(states):
            return states
    return combined(states, aggregates)


def combined(states: pa.RecordBatch, aggregates: Sequence[Aggregate]) -> pa.RecordBatch:
    """One state for each group."""
    if added := _added_up(states):
        return added
    found, members, sizes = _counted_by_sorting(states) or _summarised_by_hashing(states)
    group = np.repeat(np.arange(len(sizes)), sizes)
    for name in states.schema.names:
        kind, number = name.split()
        if kind == "squares":
            counts = arrays.numbers(states[f"count {number}"])[members]
            with np.errstate(invalid="ignore"):
                gaps = _means(states, number)[members] - _means(found, number)[group]
            squares = arrays.numbers(states[name])[members] + counts * np.where(counts > 0, gaps, 0) ** 2
            found[name] = pa.array(np.bincount(group, squares, len(sizes)).astype(np.float64))
        elif kind in _LISTED:
            aggregate, lists = aggregates[int(number)], arrays.copy_rows(states[name], members)
            lengths = np.diff(arrays.numbers(lists.offsets)[np.append(0, np.cumsum(sizes))])
            found[name] = lists_of(lengths, lists.flatten())
            if aggregate.function == "count_distinct":
                found[name] = _distinct(found[name])
            elif kind == "end":
                found[name] = sequences.ends_of(aggregate, found[name])
    return pa.record_batch(
        [found[field.name].cast(field.type) for field in states.schema], states.schema.names
    )


class _Summaries(NamedTuple):
    """The keys, counts, sums and extremes of groups. The members are there only if other states need them."""

    columns: dict[str, pa.Array]
    members: np.ndarray = np.zeros(0, np.int64)
    """The places of the states, group by group."""
    sizes: np.ndarray = np.zeros(0, np.int64)


def _summarised_by_hashing(states: pa.RecordBatch) -> _Summaries:
    kinds = {name: name.split()[0] for name in states.schema.names}
    plain = [(name, _KERNELS[kind]) for name, kind in kinds.items() if kind in _KERNELS]
    table = pa.Table.from_batches([states.select([*keys_in(states), *dict(plain)])])
    needs_members = table.num_columns < states.num_columns
    if needs_members:
        table = table.append_column("place", [np.arange(len(states))])
        plain.append(("place", "list"))
    try:
        groups = table.group_by(keys_in(states), use_threads=False).aggregate(plain)
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise UsageError(f"Arrays and objects cannot be grouped or compared: {error}.") from None
    found = {name.partition("_")[0]: arrays.whole(groups[name]) for name in groups.column_names}
    if not needs_members:
        return _Summaries(found)
    places = found.pop("place")
    return _Summaries(found, arrays.numbers(places.flatten()), np.diff(arrays.numbers(places.offsets)))


def _counted_by_sorting(states: pa.RecordBatch) -> _Summaries | None:
    """Where one integer is the key of only counts and lists. It is several times as fast as Arrow's lists."""
    keys, kinds = _integer_keys(states), {name.split()[0] for name in states.schema.names}
    if keys is None or not kinds <= {"key", "count", *_LISTED}:
        return None
    members = np.argsort(keys)
    keys = keys.take(members)
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    found = {"key 0": pa.array(keys.take(starts))}
    for name in states.schema.names:
        if name.startswith("count"):
            found[name] = pa.array(np.add.reduceat(arrays.numbers(states[name]).take(members), starts))
    return _Summaries(found, members, np.diff(starts, append=len(keys)))


def _integer_keys(states: pa.RecordBatch) -> np.ndarray | None:
    """The keys, if there are states, and one integer that is never missing tells their groups."""
    key = states.column(0)
    is_plain = len(keys_in(states)) == 1 and key.type == pa.int64() and not key.null_count
    return arrays.numbers(key) if is_plain and len(states) else None


def _added_up(states: pa.RecordBatch) -> pa.RecordBatch | None:
    """Counts and sums of doubles need no hashing where the one key is a whole number of a narrow range."""
    key, *others = states.columns
    only_adds = all(name.startswith(("count", "sum")) for name in states.schema.names[1:])
    are_plain = all(one.type in (pa.int64(), pa.float64()) and not one.null_count for one in states.columns)
    if not (len(states) and only_adds and are_plain and key.type == pa.int64()):
        return None
    places = arrays.numbers(key)
    least, greatest = int(places.min()), int(places.max())
    if greatest - least > 4 * len(states):
        return None
    is_used = np.zeros(greatest - least + 1, bool)
    is_used[places := places - least if least else places] = True
    used, found = np.flatnonzero(is_used), []
    for values in map(arrays.numbers, others):
        with np.errstate(all="ignore"):
            np.add.at(sums := np.zeros(len(is_used), values.dtype), places, values)
        found.append(sums.take(used))
    return pa.record_batch([used + least, *found], schema=states.schema)


def _means(states: pa.RecordBatch | dict[str, pa.Array], number: str) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        sums = arrays.numbers(states[f"sum {number}"].cast(pa.float64()))
        return np.asarray(sums / arrays.numbers(states[f"count {number}"]))


def _distinct(lists: pa.Array) -> pa.Array:
    try:
        table = pa.table({"owner": lists.value_parent_indices(), "0": lists.flatten().field(0)})
        pairs = table.group_by(table.column_names, use_threads=False).aggregate([]).sort_by("owner")
    except pa.ArrowNotImplementedError:
        raise UsageError("count_distinct cannot compare arrays or objects.") from None
    lengths = np.bincount(arrays.numbers(arrays.whole(pairs["owner"])), minlength=len(lists))
    return lists_of(lengths, arrays.whole(pairs.select(["0"]).to_struct_array()))


def result(states: pa.RecordBatch, aggregate: Aggregate, number: str, held_bytes: int) -> pa.Array:
    """Of combined states. The sum of no values is 0, and their list and their union are empty."""
    function = aggregate.function
    if function in ("count", "min", "max"):
        return states[f"{function} {number}"]
    if function == "mean":
        return pa.array(_means(states, number), from_pandas=True)
    if function == "std":
        counts, squares = (arrays.numbers(states[f"{name} {number}"]) for name in ("count", "squares"))
        return pa.array(np.sqrt(squares / np.maximum(counts - 1, 1)), mask=counts < 2)
    if function == "sum":
        sums = states[f"sum {number}"]
        try:
            return sums.cast(pa.int64() if sums.type == _EXACT else sums.type).fill_null(0)
        except pa.ArrowInvalid:
            raise UsageError(
                "A sum is too large for 64 bits. For a double, multiply by 1.0 first, or add up "
                "seconds(duration)."
            ) from None
    if function in ENDS:
        return sequences.only_items(states[f"end {number}"]).flatten()[0]
    if function == "any":
        return sequences.only_items(states[f"any {number}"])
    lists = states[f"items {number}"]
    if function in LISTS:
        return sequences.sorted_values(aggregate, lists)
    lengths = arrays.numbers(pc.list_value_length(lists))
    if function == "count_distinct":
        return pa.array(lengths)
    items = pa.record_batch({"group": lists.value_parent_indices(), "value": lists.flatten().field(0)})
    ascending = items["value"].take(sorting.order_of(items, ["group", "value"]))
    if function == UNION:
        from skyjoin.results.aggregates import unions

        return unions.of_groups(ascending, lengths, held_bytes)
    return quantiles.of_runs(arrays.numbers(ascending), lengths, aggregate.quantile)
