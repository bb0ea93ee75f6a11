"""What a result says of how it was made: the version, the command, and those keywords that still hold."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.io import storage
from skyjoin.io.columns import keywords
from skyjoin.io.columns.keywords import Keywords
from skyjoin.results.output import Output
from skyjoin.settings import Settings, flag_of, options_of
from skyjoin.settings.declaration import Section
from skyjoin.version import __version__

_OF_DESTINATION = ("output", "format", "plot")


def recorded(plan: Plan, settings: Settings, arguments: Sequence[object]) -> Plan:
    """The plan, with the metadata that its result is to have."""
    assert isinstance(plan.output, Output)
    metadata = record_of(settings, arguments)
    if kept := _keywords_that_hold(plan, plan.output, settings):
        metadata[keywords.KEYWORDS] = json.dumps(dict(kept))
    return plan.but(output=replace(plan.output, metadata=tuple(metadata.items())))


def record_of(settings: Settings, arguments: Sequence[object]) -> dict[str, str]:
    return {keywords.CREATOR: f"skyjoin {__version__}", keywords.COMMAND: command_of(settings, arguments)}


def command_of(settings: Settings, arguments: Sequence[object]) -> str:
    """The command line that gives the same rows, also for a call from Python.

    It leaves out where the result goes and how the command runs. So it holds nothing that was meant for a
    runner, one result has the same bytes on every runner, and `--work-dir` resumes with another `-o`.

    >>> settings = Settings.of("xmatch", {"radius": 2, "where": "mag_1 < 20", "workers": 4})
    >>> command_of(settings, ["https://me:secret@example.org/a.fits?key=1", {"ra": [], "dec": []}])
    "skyjoin xmatch https://example.org/a.fits '<dict>' --radius 2 --where 'mag_1 < 20'"
    """
    words = ["skyjoin", settings.command, *map(_text_of, arguments), *_option_words(settings)]
    return " ".join(map(_quoted, words))


def _option_words(settings: Settings) -> Iterator[str]:
    for name, option in options_of(settings.command):
        if name not in settings.given or name in _OF_DESTINATION or option.section is Section.RUNNING:
            continue
        flag, value = flag_of(name), settings.given[name]
        if option.metavar:
            yield from (flag, _text_of(value))
        elif value:
            yield flag
        elif option.default is not False:
            yield f"--no-{flag.removeprefix('--')}"


def _text_of(value: object) -> str:
    """An object in memory is named by its type alone, since its own text could hold anything."""
    if isinstance(value, tuple):
        return ",".join(map(_text_of, value))
    if isinstance(value, int | float):
        return str(value)
    if not isinstance(value, str | os.PathLike):
        return f"<{type(value).__name__}>"
    return storage.printable_text(storage.printable(os.fsdecode(value)))


def _quoted(word: str) -> str:
    """For a shell. Line breaks and other control characters are escaped, so that every format holds them."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = (
        character
        if character.isprintable() and character not in "\\'"
        else "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))
        for character in word
    )
    return f"$'{''.join(escaped)}'"


def _keywords_that_hold(plan: Plan, output: Output, settings: Settings) -> Keywords:
    """Those on which the written inputs agree, and the first input's coverage if all its rows are there."""
    if output.aggregation or not plan.sides:
        return ()
    origins = {column.origin for column in output.result_columns}
    written = [side for kind, side in zip(SIDE_KINDS, plan.sides, strict=False) if kind in origins]
    kept = keywords.shared_by([plan.sources[side.source].keywords for side in written])
    first = plan.sides[0]
    keeps_every_row = settings.command in ("select", "group") or settings.given.get("how") == "left"
    is_filtered = output.where or output.limit is not None or first.where or first.region
    if keeps_every_row and first in written and not is_filtered:
        kept += keywords.of_coverage(plan.sources[first.source].keywords)
    return kept
