"""Databases and their queries, as Python sees them."""

import os
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, TypeVar, Unpack

import pyarrow as pa

from skyjoin.engine import progress
from skyjoin.errors import UsageError
from skyjoin.io.sinks import libraries
from skyjoin.keywords import Library, QueryOptions
from skyjoin.query import kernels as kernel_steps
from skyjoin.query import planning, records, running
from skyjoin.settings import Settings
from skyjoin.settings.spelling import for_python
from skyjoin.store.layout import snapshots

Function = TypeVar("Function", bound=Callable[..., Any])
Opened = TypeVar("Opened")


class DB:
    """The stored tables in a folder. Without `path`, the one that SKYJOIN_DB or LSD_DB names.

    After `skyjoin import stars sampledata/optical.csv`:

    >>> DB().query("id FROM stars WHERE mag == 20.71 and id < 'opt0100'").fetch().tolist()
    [('opt0002',)]
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._root = snapshots.root_of(path)
        self._functions: dict[str, Callable[..., Any]] = {}

    def __fspath__(self) -> str:
        return str(self._root)

    def __repr__(self) -> str:
        return f"DB({str(self._root)!r})"

    def register_function(self, function: Function, name: str | None = None) -> Function:
        """Let later queries call a `function` of numpy arrays, by its own name or by `name`.

        >>> db = DB()
        >>> @db.register_function
        ... def rounded(mag):
        ...     return mag.round()
        >>> db.query("rounded(mag) FROM stars WHERE id == 'opt0002'").fetch().tolist()
        [(21.0,)]
        """
        name = name or getattr(function, "__name__", "")
        if not callable(function) or not str(name).isidentifier():
            raise UsageError(f"{function!r} must be a function with a plain name. Give one with name=.")
        self._functions[str(name)] = function
        return function

    def import_table(self, name: str, *inputs: Any, **options: Any) -> str:
        """Store `inputs`, which are files or tables in memory, as the table `name`. Gives a summary.

        The `options`, here and in the next three methods, are those of the command.

        >>> db = DB()
        >>> print(db.import_table("few", pa.table({"ra": [1.0, 1.0001], "dec": [0.0, 0.0]})))
        2 rows read
        few: 2 rows in 1 cell; position ra, dec; margin 30 arcsec
        """
        if not inputs:
            raise UsageError("import_table needs a file or a table after the name.")
        return "\n".join(self._run("import", "commands:import_table", options, name, inputs))

    def link(self, left: str, right: str, **options: Any) -> str:
        """Store the pairs of the tables `left` and `right`: by default, each left row's nearest within 1″.

        >>> db = DB()
        >>> _ = db.import_table("one", pa.table({"ra": [150.1060745], "dec": [2.2789861]}))
        >>> db.link("one", "stars")
        'link one - stars: nearest within 1 arcsec; 1 pair'
        """
        return "\n".join(self._run("link", "commands:link", options, left, right))

    def objects(self, name: str, detections: str, **options: Any) -> str:
        """Make the table `name` of the groups of `detections` within `radius`, and link the two.

        >>> DB().objects("groups", "stars", radius="0.1arcsec")[:18]
        'groups: 2,000 rows'
        """
        return "\n".join(self._run("objects", "commands:make_objects", options, name, detections))

    def footprint(self, name: str, **options: Any) -> float:
        """The square degrees of the pixels in which the table `name` has rows. `output=` writes their map.

        >>> round(DB().footprint("stars", resolution=1), 3)
        0.094
        """
        return float(self._run("footprint", "footprint:footprint", options, name).area_deg2)

    def drop(self, name: str) -> str:
        """Delete the table `name` and its links.

        >>> DB().drop("stars")[:25]
        'dropped stars: 2,000 rows'
        """
        return "\n".join(self._run("drop", "commands:drop", {}, name))

    @for_python()
    def tables(self) -> dict[str, pa.Schema]:
        """Each table's name, with its columns.

        >>> DB().tables()["stars"].names
        ['id', 'ra', 'dec', 'mag', 'err']
        """
        with snapshots.opened(self._root) as snapshot:
            return {
                name: pa.schema(snapshot.table(name).columns) for name in sorted(snapshot.manifest.tables)
            }

    @for_python()
    def _run(self, command: str, function: str, options: dict[str, Any], *arguments: object) -> Any:
        with progress.bars(bool(options.pop("progress", False))) as bars:
            settings = Settings.of(command, {**options, "db": self._root})
            return pkgutil.resolve_name(f"skyjoin.store.{function}")(settings, bars, *arguments)

    @for_python()
    def query(self, text: str) -> "Query":
        """Check a query, whose `text` is `[SELECT] COLUMNS FROM TABLES`, then any of WHERE, GROUP BY,
        ORDER BY, LIMIT and INTO.

        Each later run of it reads the tables as they are at that time.

        >>> DB().query("ra, dec FROM stars").fetch().dtype.names
        ('ra', 'dec')
        """
        with snapshots.opened(self._root) as snapshot:
            planning.planned(snapshot, text, self._functions, None)
        return Query(str(self._root), text, dict(self._functions))


class Query:
    """Rows come as numpy structured arrays, in no promised order without ORDER BY. `rows.ra` is `rows["ra"]`.

    `bounds` are those of `skyjoin.bounds`. The options are `workers`, `memory`, `work_dir`, `runner` and
    `mrjob_args`, and for INTO `append` and `replace`.
    """

    def __init__(self, root: str, text: str, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._root, self._text, self._functions = root, text, functions

    def __str__(self) -> str:
        return self._text

    @for_python()
    def fetch(
        self, bounds: object = None, *, into: Library | None = None, **options: Unpack[QueryOptions]
    ) -> Any:
        """All the rows within `bounds`, at once. `into` names a library whose table is wanted instead.

        >>> from skyjoin.bounds import cone
        >>> DB().query("id FROM stars").fetch(cone(150.1060745, 2.2789861, "1arcsec")).tolist()
        [('opt0002',)]
        """
        converted = libraries.converter(into)
        with running.rows(self._request(bounds, options)) as result:
            batch = pa.concat_batches([pa.RecordBatch.from_pylist([], result.schema), *result.batches])
        return converted(pa.Table.from_batches([batch])) if into else records.of(batch)

    @for_python()
    def iterate(
        self, bounds: object = None, *, return_blocks: bool = False, **options: Unpack[QueryOptions]
    ) -> Iterator[Any]:
        """The rows within `bounds` one by one or, with `return_blocks`, in blocks of a few megabytes.

        >>> sum(map(len, DB().query("id FROM stars").iterate(return_blocks=True)))
        2000
        """

        def rows(result: running.Result) -> Iterator[Any]:
            blocks = map(records.of, result.batches)
            return blocks if return_blocks else chain.from_iterable(blocks)

        return _begun(running.rows(self._request(bounds, options)), rows)

    @for_python()
    def execute(
        self, kernels: list[Any], bounds: object = None, **options: Unpack[QueryOptions]
    ) -> Iterator[Any]:
        """What the last of the `kernels` yields. Each is a generator, or a tuple of one and its arguments.

        The first is called for each cell with an iterable of its blocks. Each later one is called with
        (key, values) for each key of the pairs that the one before has yielded.

        >>> def count(blocks):
        ...     yield "rows", sum(map(len, blocks))
        >>> def add(item):
        ...     yield sum(item[1])
        >>> list(DB().query("id FROM stars").execute([count, add]))
        [2000]
        """
        return _begun(running.values(self._request(bounds, options), kernel_steps.checked(kernels)), iter)

    def _request(self, bounds: object, options: Mapping[str, Any]) -> running.Request:
        if odd := [name for name in ("db", "output", "format") if name in options]:
            raise UsageError(f"{odd[0]}= is an option of the command line alone.")
        return running.Request(
            self._text, self._functions, bounds, Settings.of("query", {**options, "db": self._root})
        )


def _begun(run: AbstractContextManager[Opened], items_of: Callable[[Opened], Iterator[Any]]) -> Iterator[Any]:
    """The snapshot is taken, and a mistake is raised, now and not at the first item."""

    def items() -> Iterator[Any]:
        with for_python(), run as opened:
            yield
            yield from items_of(opened)

    next(started := items())
    return started
