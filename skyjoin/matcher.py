"""`Matcher`: one table, kept ready for many small batches."""

import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

from joiner.pairs import RIGHT
from skyjoin import commands, driver, streams
from skyjoin.driver import Session
from skyjoin.engine.budget import DEFAULT_MEMORY_BYTES, Budget
from skyjoin.engine.progress import Progress
from skyjoin.errors import UsageError, suggestion
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io import workspace
from skyjoin.io.sinks import libraries
from skyjoin.io.sources.source import Source
from skyjoin.operations import s3_access
from skyjoin.operations.match.batches.holding import Cache
from skyjoin.operations.match.batches.operation import BatchMatch, refuse_right_modes
from skyjoin.operations.match.batches.table import OpenTable
from skyjoin.settings import Settings, combinations, options_of
from skyjoin.settings.spelling import for_python
from skyjoin.tables.tiled import TiledTable

_COMMANDS = ("xmatch", "join")
_OF_WHOLE_RUNS = ("output", "format", "plot", "rejects", "master", "mrjob_args", "progress")
_AS_IT_RUNS = {"runner": "embedded", "workers": 1}


class Matcher:
    """A table that stays open, to be matched with many small batches.

    `match(batch)` gives the rows that `xmatch(batch, table, ...)` or `join(batch, table, ...)` would give.
    It runs in the caller's process, and keeps what it has read of the table within `memory`. Several threads
    may call it, and take turns. Later writes to the table are not seen.

    Parameters
    ----------
    table
        A stored table as "db:NAME", a HATS catalog, or any other input of `xmatch` that fits in `memory`.
    command
        "xmatch" or "join". By default it is the one that has all the keywords. If both have, it is `xmatch`
        for a stored table, a HATS catalog or a table with an RA and a Dec, and `join` for any other.
    options
        The keywords of that function. Those that keep or choose for the table's own rows are refused, such
        as how="outer" and find="one-to-one". So are those that name files to write, or other processes.

    Examples
    --------
    >>> stars = {"name": ["a", "b"], "ra": [10.0, 20.0], "dec": [0.0, 0.0]}
    >>> with Matcher(stars, radius="1arcsec", columns="name_2") as matcher:
    ...     matcher.match({"ra": [20.0001], "dec": [0.0]}).to_pylist()
    [{'name_2': 'b'}]
    """

    @for_python()
    def __init__(self, table: Any, *, command: str | None = None, **options: Any) -> None:
        options = {name: value for name, value in options.items() if value is not None}
        into = options.pop("into", None)
        self._is_stream = isinstance(into, str) and into == "stream"
        self._into, self._table = None if self._is_stream else into, table
        # It refuses a library that is unknown or missing.
        libraries.converter(self._into)
        with_index = isinstance(options.get("index"), bool) and options.pop("index")
        _refuse_keywords_of_runs(options)
        options.setdefault("ordered", "limit" not in options)
        fitting = _commands_for(options, command)
        settings = replace(Settings.of(fitting[0], options), into=into, with_index=with_index)
        refuse_right_modes(settings)
        settings, (_, table) = s3_access.applied(settings, [None, table])
        budget, cache_bytes = Budget.beside_cache(settings.memory)
        with driver.disk_errors(), ExitStack() as resources:
            [table] = resources.enter_context(commands.with_stored_tables(settings, [table]))
            space = resources.enter_context(workspace.opened(settings.work_dir))
            space.tasks_know_secrets = True
            session = Session(settings, budget, space, Progress(), [])
            opened = OpenTable(table, session, settings.memory or DEFAULT_MEMORY_BYTES)
            if len(fitting) > 1 and not _is_on_sky(opened.source, settings):
                settings = replace(Settings.of("join", options), into=into, with_index=with_index)
            combinations.refuse_unused(settings)
            cache = Cache(cache_bytes)
            resources.callback(cache.clear)
            self._batches = BatchMatch(opened, session._replace(settings=settings), cache)
            self._release = weakref.finalize(self, resources.pop_all().close)
        self._turn = threading.RLock()

    @for_python()
    def match(self, batch: Any) -> Any:
        """The rows of the match of a batch, on the left, with the table. It takes any input of `xmatch`."""
        # Taking turns bounds the memory. Work on small arrays would mostly hold the GIL anyway.
        with self._turn, driver.disk_errors():
            if not self._release.alive:
                raise UsageError("This Matcher is closed. Make a new one.")
            table, summary = self._batches.match(batch)
            streams.report(summary, shows=False)
            converted = libraries.converter(self._into, inputs=[batch, self._table])(table)
            return converted.to_reader() if self._is_stream else converted

    def close(self) -> None:
        """Free the table's rows, its snapshot and the temporary files, once any call under way is done."""
        with self._turn:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _refuse_keywords_of_runs(options: dict[str, Any]) -> None:
    """Those that only say what a `Matcher` does anyway are taken out."""
    for name in _OF_WHOLE_RUNS:
        if options.pop(name, None):
            raise UsageError(f"A Matcher gives each batch's rows to its caller, and takes no {name}=.")
    for name, usual in _AS_IT_RUNS.items():
        if (given := options.pop(name, usual)) != usual:
            raise UsageError(f"A Matcher runs in the caller's process. Leave out {name}={given!r}.")


def _commands_for(options: Mapping[str, Any], command: str | None) -> list[str]:
    """Those that have all the keywords."""
    if command is not None:
        if command not in _COMMANDS:
            raise UsageError(f"command={command!r} must be 'xmatch' or 'join'.")
        return [command]
    known = {one: dict(options_of(one)) for one in _COMMANDS}
    names = ["in_" if name == "in" else name for name in options]
    lacking = {one: [name for name in names if name not in known[one]] for one in _COMMANDS}
    if fitting := [one for one in _COMMANDS if not lacking[one]]:
        return fitting
    for name in lacking["xmatch"]:
        if name in lacking["join"]:
            hint = suggestion(name, known["xmatch"] | known["join"])
            raise UsageError(f"Neither xmatch nor join has an option {name!r}.{hint}")
    raise UsageError(
        f"{lacking['join'][0]}= is a keyword of xmatch, and {lacking['xmatch'][0]}= is one of join. "
        "Give the keywords of one of them."
    )


def _is_on_sky(table: Source, settings: Settings) -> bool:
    if isinstance(table, TiledTable) and table.position:
        return True
    try:
        return Finder(table, settings.inputs[RIGHT], "2").site().body == "sky"
    except UsageError:
        # It has no position that xmatch knows.
        return False
