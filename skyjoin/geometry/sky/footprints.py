"""The column in which an archive's table gives each observation's footprint, beside its centre."""

from skyjoin import arrays
from skyjoin.geometry import peek
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.sources.source import Source

_USUAL_NAME = "s_region"
_CIRCLE_GROWTH = 64
"""A circle in STC-S is a few bytes that become hundreds of vertices."""


def column_in(source: Source) -> str | None:
    """`s_region`, or else the only column whose first rows hold STC-S."""
    from skyjoin.io.columns import stcs

    texts = [field.name for field in source.schema if arrays.is_text(field.type)]
    usual = [name for name in texts if name.lower() == _USUAL_NAME]
    found = usual or [
        name for name, values in peek.first_values(source, texts).items() if stcs.is_region(values).any()
    ]
    return str(found[0]) if len(found) == 1 else None


def growth_of(source: Source, position: object) -> int:
    """How many times larger the source's rows may be once that position is parsed."""
    if not (isinstance(position, SkyColumns) and isinstance(position.position, str)):
        return 1
    name = position.position
    if not arrays.is_text(source.schema.field(name).type):
        return 1
    from skyjoin.io.columns import stcs

    shows_regions = any(stcs.is_region(text).any() for text in peek.first_values(source, [name]).values())
    return _CIRCLE_GROWTH if shows_regions or name.lower() == _USUAL_NAME else 1
