"""Refusing a reading option that none of its inputs has a use for, such as `--delimiter` on Parquet."""

import os
from collections.abc import Sequence
from dataclasses import fields

from skyjoin.errors import UsageError
from skyjoin.io import registry
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources.source import Part, Source
from skyjoin.settings import DIGITS, Settings, flag_of

_OPTIONS = tuple(option.name for option in fields(ReadOptions) if option.compare)
_OF_ANY_FILE = {"input_format", "table", "null"}
_IS_FOR = {
    "delimiter": "delimited text",
    "encoding": "text, GIS layers, and FITS tables that have text",
    "input_format": "files",
    "table": "files that can hold several tables",
    "null": "files and tables in memory. For a stored table, give it to import",
}


def refuse_unused(settings: Settings, inputs: Sequence[object], sources: Sequence[Source]) -> None:
    """An option with a number must fit that input, and one without must fit some input that gets it.

    There is a source for each of the `inputs`, or one for two sides that read the same thing.
    """
    sides = [min(side, len(sources) - 1) for side in range(max(len(sources), 2))]
    usable = [_usable_by(inputs[min(side, len(inputs) - 1)], sources[side]) for side in sides]
    for name in _OPTIONS:
        sides_by_flag: dict[str, list[int]] = {}
        for side, (digit, given) in enumerate(zip(DIGITS[: len(sides)], settings.inputs, strict=False)):
            if getattr(given, name) is None:
                continue
            form = name + digit if name + digit in settings.numbered else name
            flag = flag_of(f"no_{form}" if getattr(given, name) is False else form)
            sides_by_flag.setdefault(flag, []).append(side)
        for flag, own_sides in sides_by_flag.items():
            if not any(name in usable[side] for side in own_sides):
                _refuse(flag, name, [sources[sides[side]] for side in own_sides])


def refuse_unused_in_parts(settings: Settings, inputs: Sequence[object], sources: Sequence[Source]) -> None:
    """As `refuse_unused`, for any number of inputs that are read as one, with the same options."""
    usable = set().union(*map(_usable_by, inputs, sources))
    for name in _OPTIONS:
        value = getattr(settings.inputs[0], name)
        if value is not None and name not in usable:
            _refuse(flag_of(f"no_{name}" if value is False else name), name, sources)


def _refuse(flag: str, name: str, sources: Sequence[Source]) -> None:
    names = " or ".join(dict.fromkeys(source.name for source in sources))
    raise UsageError(
        f"{flag} does not apply to {names}, so leave it out. It is for {_IS_FOR.get(name, 'text')}."
    )


def _usable_by(given: object, source: Source) -> set[str]:
    if isinstance(given, Source):
        return set()
    if not isinstance(given, str | os.PathLike):
        return {"null"}
    if not source.parts:
        # With no file to read, nothing says that an option would not fit.
        return set(_OPTIONS)
    return set().union(*map(_usable_in_file, source.parts))


def _usable_in_file(part: Part) -> set[str]:
    # A format that tasks cannot read is copied as CSV or Feather, so only the file's name still tells it.
    suffix = registry.plain_suffix(part.name)
    if suffix in registry.FORMATS["spreadsheet"].suffixes:
        return _OF_ANY_FILE | {"header", "decimal", "comments"}
    if part.text is not None:
        return set(_OPTIONS)
    if part.format != "feather":
        return _OF_ANY_FILE
    if suffix in registry.FORMATS["feather"].suffixes + registry.FORMATS["arrow"].suffixes:
        return {"input_format", "null"}
    return _OF_ANY_FILE | {"encoding"}
