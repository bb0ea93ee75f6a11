"""Text that spells `true` and `false`, where a condition is wanted. A text file has no other booleans."""

import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.expressions.values import OperandError, Value, has_type, text_column
from skyjoin.io.text.numbers import MISSING_WORDS

# psql, R and TOPCAT print the first letter alone.
_TRUE, _FALSE = ("true", "t"), ("false", "f")


def as_condition(value: Value) -> Value:
    """A column of text, or with no values, as booleans. Any other value is left as it is.

    >>> as_condition(pa.array(["TRUE", " false", "NA", None])).to_pylist()
    [True, False, None, None]
    """
    if has_type(value, pa.types.is_null):
        return value.cast(pa.bool_())
    if not has_type(value, arrays.is_text):
        return value
    words = pc.ascii_lower(pc.utf8_trim_whitespace(text_column(value)))
    is_true, is_false, is_blank = (
        arrays.flags(pc.is_in(words, pa.array(spellings, pa.large_string())))
        for spellings in (_TRUE, _FALSE, (*MISSING_WORDS, None))
    )
    is_other = ~(is_true | is_false | is_blank)
    if is_other.any():
        raise OperandError.at(
            value,
            is_other,
            "is neither true nor false, and so not a condition. Compare {name} with something",
        )
    return pa.array(is_true, mask=is_blank)
