"""The driver's part of a write: run the steps, and put what the cells hand over into new folders."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from skyjoin import driver
from skyjoin.driver import Session
from skyjoin.engine.job import Job
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.io.sources.source import Source, Split
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import Leaf, Table
from skyjoin.store.operation import TableOperation
from skyjoin.store.writes.cells import Rewritten, Write
from tiler.healpix import PIXEL_COUNT

Cells = list[tuple[int, int]]
"""Each by the start and stop of its keys."""


class Written(NamedTuple):
    table: Table
    touched: Cells
    """Those whose rows changed."""


class WriteOperation(TableOperation):
    """Writes new states of some `tables`, which have the leaves that they start from, in a commit."""

    def __init__(
        self, commit: Commit, stages: Write, sources: Sequence[Source], tables: Sequence[Table]
    ) -> None:
        super().__init__(stages, sources)
        self._commit, self._tables = commit, tables

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        old = tuple(map(self._commit.source, self._tables))
        stages = replace(job.operation(Write), tables=tuple(self._tables), old=old)
        return Planned(job.but(operation=stages), splits)

    def observer(self, job: Job) -> "_NewFolders":
        self._folders = _NewFolders(self._commit, self._tables)
        return self._folders

    def run(self, session: Session) -> tuple[list[Written], Counter[str]]:
        """Write the tables. Gives each as it now is, and the tasks' counts."""
        with driver.run(self, (), session) as result:
            for _ in result.batches:
                raise AssertionError("a write gives files, and no rows")
        return self._folders.written, result.counts


class _NewFolders:
    """Puts the files that the cells hand over into a new folder for each table."""

    def __init__(self, commit: Commit, tables: Sequence[Table]) -> None:
        self._commit, self._tables = commit, tables
        self._paths = [commit.new_folder() for _ in tables]
        self._changes: list[list[Rewritten]] = [[] for _ in tables]
        self.written: list[Written] = []

    def take(self, message: Message) -> None:
        if message.kind == "file":
            for target, path, data in zip(*message.batch.columns, strict=True):
                file = self._paths[target.as_py()] / path.as_py()
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("ab") as stream:
                    stream.write(data.as_buffer())
        elif message.kind == "rewritten":
            for entry in message.batch.to_pylist():
                self._changes[entry["target"]].append(msgspec.json.decode(entry["json"], type=Rewritten))

    def finish(self, counts: Mapping[str, int]) -> None:
        for table, path, cells in zip(self._tables, self._paths, self._changes, strict=True):
            touched = [cell.keys for cell in cells if cell.leaves is not None]
            self.written.append(Written(self._commit.finish_folder(path, _changed(table, cells)), touched))


def _changed(table: Table, cells: list[Rewritten]) -> Table:
    def merged(old: tuple[Leaf, ...], new: dict[tuple[int, int], list[Leaf] | None]) -> tuple[Leaf, ...]:
        kept = [leaf for leaf in old if new.get(leaf.keys) is None]
        added = [leaf for some in new.values() for leaf in some or ()]
        return tuple(sorted(kept + added, key=lambda leaf: leaf.keys))

    starts = {start for cell in cells for start in cell.cell_starts if start < PIXEL_COUNT}
    return table.but(
        cell_starts=tuple(sorted({*table.cell_starts, *starts})),
        leaves=merged(table.leaves, {cell.keys: cell.leaves for cell in cells}),
        margins=merged(table.margins, {cell.keys: cell.margins for cell in cells}),
    )
