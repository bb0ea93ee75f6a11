"""Databases and their queries, as Python sees them."""

import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar, cast

import pyarrow as pa

from skyjoin import commands, streams
from skyjoin.commands import Outcome, Running
from skyjoin.engine import progress
from skyjoin.errors import UsageError
from skyjoin.io import storage
from skyjoin.io.sinks import libraries
from skyjoin.io.sinks.contract import typed_batches
from skyjoin.operations import s3_access
from skyjoin.query import kernels as kernel_steps
from skyjoin.query import records
from skyjoin.query.planning import Request
from skyjoin.settings import Settings
from skyjoin.settings.spelling import for_python
from skyjoin.signatures import MRJOB_ARGS, PROGRESS, lists_options
from skyjoin.store.layout import snapshots

Function = TypeVar("Function", bound=Callable[..., Any])


class DB:
    """The stored tables in a folder, or in a remote copy of one.

    Without `path`, it is the one that SKYJOIN_DB or LSD_DB names. For a copy on S3, `no_sign_request` reads
    it anonymously, and `request_payer` accepts the charges of a requester-pays bucket.

    After `skyjoin import stars sampledata/optical.csv`:

    >>> DB().query("id FROM stars WHERE mag == 20.71 and id < 'opt0100'").fetch().tolist()
    [('opt0002',)]
    """

    @for_python()
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        no_sign_request: bool = False,
        request_payer: bool = False,
    ) -> None:
        options = {"no_sign_request": no_sign_request, "request_payer": request_payer}
        settings = replace(Settings.of("tables", options), db=str(snapshots.root_of(path)))
        self._root = snapshots.root_of(s3_access.applied_to_database(settings).db)
        self._functions: dict[str, Callable[..., Any]] = {}

    def __fspath__(self) -> str:
        return str(self._root)

    def __repr__(self) -> str:
        return f"DB({storage.printable(str(self._root))!r})"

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

    @lists_options("import", PROGRESS, but=["db"])
    def import_table(self, name: str, *inputs: Any, **options: Any) -> str:
        """Store `inputs`, which are files or tables in memory, as the table `name`. Gives a summary.

        >>> db = DB()
        >>> print(db.import_table("few", pa.table({"ra": [1.0, 1.0001], "dec": [0.0, 0.0]})))
        2 rows read
        few: 2 rows in 1 cell; position ra, dec; margin 30 arcsec
        """
        if not inputs:
            raise UsageError("import_table needs a file or a table after the name.")
        return self._run("import", options, name, inputs).summary.text

    @lists_options("link", PROGRESS, but=["db"])
    def link(self, left: str, right: str, **options: Any) -> str:
        """Store the pairs of the tables `left` and `right`: by default, each left row's nearest within 1″.

        >>> db = DB()
        >>> _ = db.import_table("one", pa.table({"ra": [150.1060745], "dec": [2.2789861]}))
        >>> db.link("one", "stars")
        'link one - stars: nearest within 1 arcsec; 1 pair'
        """
        return self._run("link", options, left, right).summary.text

    @lists_options("objects", PROGRESS, but=["db"])
    def objects(self, name: str, detections: str, **options: Any) -> str:
        """Make the table `name` of the groups of `detections` within `radius`, and link the two.

        >>> DB().objects("groups", "stars", radius="0.1arcsec")[:18]
        'groups: 2,000 rows'
        """
        return self._run("objects", options, name, detections).summary.text

    @lists_options("footprint", PROGRESS, but=["db"])
    def footprint(self, name: str, **options: Any) -> float:
        """The square degrees of the pixels in which the table `name` has rows. `output=` writes their map.

        >>> round(DB().footprint("stars", resolution=1), 3)
        0.094
        """
        return cast(float, self._run("footprint", options, name).value)

    def drop(self, name: str) -> str:
        """Delete the table `name` and its links.

        >>> DB().drop("stars")[:25]
        'dropped stars: 2,000 rows'
        """
        return self._run("drop", {}, name).summary.text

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
    def _run(self, command: str, options: dict[str, Any], *arguments: object) -> Outcome:
        with progress.bars(bool(options.pop("progress", False))) as bars:
            outcome = commands.on_database(
                Settings.of(command, {**options, "db": self._root}), arguments, bars
            )
        streams.report(outcome.summary, shows=False)
        return outcome

    @for_python()
    def query(self, text: str) -> "Query":
        """Check a query, whose `text` is `[SELECT] COLUMNS FROM TABLES`, then any of WHERE, GROUP BY,
        ORDER BY, LIMIT and INTO.

        Each later run of it reads the tables as they are at that time.

        >>> DB().query("ra, dec FROM stars").fetch().dtype.names
        ('ra', 'dec')
        """
        commands.check(Settings.of("query", {"db": self._root}), [Request(text, self._functions)])
        return Query(str(self._root), text, dict(self._functions))


class Query:
    """Rows come as numpy structured arrays, in no promised order without ORDER BY. `rows.ra` is `rows["ra"]`.

    `bounds` are those of `skyjoin.bounds`.
    """

    def __init__(self, root: str, text: str, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._root, self._text, self._functions = root, text, functions

    def __str__(self) -> str:
        return self._text

    @lists_options("query", MRJOB_ARGS, but=["db"])
    @for_python()
    def fetch(self, bounds: object = None, *, into: str | None = None, **options: Any) -> Any:
        """All the rows within `bounds`, at once. `into` names a library whose table is wanted instead.

        With `into="stream"` they come as a `pyarrow.RecordBatchReader`, and with `output=` they are written.

        >>> from skyjoin.bounds import cone
        >>> DB().query("id FROM stars").fetch(cone(150.1060745, 2.2789861, "1arcsec")).tolist()
        [('opt0002',)]
        """
        request, settings = Request(self._text, self._functions, bounds), self._settings(options, into)
        if into == "stream":
            return streams.arrow_reader(settings, [request], shows=False)
        if settings.output:
            streams.report(
                commands.execute(settings, [request], progress.Progress(), prints=False).summary, False
            )
            return None
        converted = libraries.converter(into)

        def whole(run: Running) -> Iterator[pa.RecordBatch]:
            no_rows = pa.RecordBatch.from_pylist([], run.schema)
            yield pa.concat_batches([no_rows, *typed_batches(run.schema, run.batches)])

        [batch] = streams.items(settings, [request], whole, shows=False)
        return converted(pa.Table.from_batches([batch])) if into else records.of(batch)

    @lists_options("query", MRJOB_ARGS, but=["db", "output", "format"])
    @for_python()
    def iterate(self, bounds: object = None, *, return_blocks: bool = False, **options: Any) -> Iterator[Any]:
        """The rows within `bounds` one by one or, with `return_blocks`, in blocks of a few megabytes.

        >>> sum(map(len, DB().query("id FROM stars").iterate(return_blocks=True)))
        2000
        """

        def rows(run: Running) -> Iterator[Any]:
            blocks = map(records.of, typed_batches(run.schema, run.batches))
            return blocks if return_blocks else chain.from_iterable(blocks)

        return self._items(Request(self._text, self._functions, bounds), options, rows)

    @lists_options("query", MRJOB_ARGS, but=["db", "output", "format"])
    @for_python()
    def execute(self, kernels: list[Any], bounds: object = None, **options: Any) -> Iterator[Any]:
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

        def values(run: Running) -> Iterator[Any]:
            return (pickle.loads(pickled) for batch in run.batches for pickled in batch["pickle"].to_pylist())

        request = Request(self._text, self._functions, bounds, kernel_steps.checked(kernels))
        return self._items(request, options, values)

    def _items(
        self, request: Request, options: Mapping[str, Any], items_of: Callable[[Running], Iterator[Any]]
    ) -> Iterator[Any]:
        settings = self._settings(options)
        if settings.output:
            raise UsageError("output= is an option of fetch alone.")
        return streams.items(settings, [request], items_of, shows=False)

    def _settings(self, options: Mapping[str, Any], into: str | None = None) -> Settings:
        if "db" in options:
            raise UsageError("db= is an option of the command line alone.")
        settings = replace(Settings.of("query", {**options, "db": self._root}), into=into)
        streams.check_destination(settings)
        return settings
