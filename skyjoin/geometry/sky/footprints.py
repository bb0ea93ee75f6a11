"""The column in which an archive's table gives each observation's footprint, beside its centre."""

from skyjoin import arrays
from skyjoin.geometry import peek
from skyjoin.io.sources.source import Source

_USUAL_NAME = "s_region"


def column_in(source: Source) -> str | None:
    """`s_region`, or else the only column whose first rows hold STC-S."""
    from skyjoin.io.columns import stcs

    texts = [field.name for field in source.schema if arrays.is_text(field.type)]
    usual = [name for name in texts if name.lower() == _USUAL_NAME]
    found = usual or [
        name for name, values in peek.first_values(source, texts).items() if stcs.is_region(values).any()
    ]
    return str(found[0]) if len(found) == 1 else None
