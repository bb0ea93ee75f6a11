"""A column's values in a form that compares as its user means it."""

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.engine.plan import Plan
from skyjoin.expressions import evaluation, text_order
from skyjoin.io.sources.blocks import has_decimal_comma
from skyjoin.results.columns import OutputColumn, field_of


def comparable(values: pa.Array) -> pa.Array:
    """With NaN as missing and one zero, so that equal values have equal bytes."""
    if not pa.types.is_floating(values.type):
        return values
    numbers = arrays.numbers(values.cast(pa.float32()) if values.type == pa.float16() else values)
    return pa.array(numbers + 0, from_pandas=True)


def without_nan(values: pa.Array) -> pa.Array:
    """With NaN as missing, for values that are never compared. Most columns have none, and need no copy."""
    is_plain = values.type in (pa.float64(), pa.float32()) and not np.isnan(arrays.numbers(values)).any()
    return values if is_plain else comparable(values)


def is_read_for_order(column: OutputColumn, values: pa.Array) -> bool:
    """Whether these are text that may spell numbers or dates, and that is not to be ordered as text."""
    wants_text = column.formula is not None and evaluation.orders_as_text(column.formula.expression.tree)
    return arrays.is_text(values.type) and not wants_text


def sortable(plan: Plan, column: OutputColumn, values: pa.Array) -> pa.Array:
    """Keys to sort the column's values by."""
    if is_read_for_order(column, values):
        return text_order.sort_keys(values, column.name, has_decimal_comma(field_of(plan, column)))
    return comparable(values)
