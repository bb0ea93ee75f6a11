"""The driver's part of a write: run the steps, and put what the cells hand over into new folders."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from skyjoin.engine.job import Job
from skyjoin.engine.output.reports import Reports
from skyjoin.engine.plan import Plan
from skyjoin.engine.runner import Runner
from skyjoin.io.sources.source import Split
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import Leaf, Table
from skyjoin.store.work import Work
from skyjoin.store.writes.cells import Rewritten, Write
from tiler.healpix import PIXEL_COUNT

Cells = list[tuple[int, int]]
"""Each by the start and stop of its keys."""


class Written(NamedTuple):
    table: Table
    touched: Cells
    """Those whose rows changed."""


def write(
    commit: Commit,
    work: Work,
    runner: Runner,
    plan: Plan,
    splits: Sequence[Split],
    tables: Sequence[Table],
) -> tuple[list[Written], Reports]:
    """`tables` have the leaves that they start from."""
    assert isinstance(plan.operation, Write)
    plan = plan.but(
        operation=replace(plan.operation, tables=tuple(tables), old=tuple(map(commit.source, tables)))
    )
    folders, reports = [commit.new_folder() for _ in tables], Reports(Job(plan, work.space.scratch))
    changes: list[list[Rewritten]] = [[] for _ in tables]
    for message in work.messages(runner, plan, splits):
        if message.kind == "file":
            for target, path, data in zip(*message.batch.columns, strict=True):
                file = folders[target.as_py()] / path.as_py()
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("ab") as stream:
                    stream.write(data.as_buffer())
        elif message.kind == "rewritten":
            for entry in message.batch.to_pylist():
                changes[entry["target"]].append(msgspec.json.decode(entry["json"], type=Rewritten))
        else:
            reports.take(message)
    written = [
        Written(
            commit.finish_folder(folder, _changed(table, cells)),
            [cell.keys for cell in cells if cell.leaves is not None],
        )
        for table, folder, cells in zip(tables, folders, changes, strict=True)
    ]
    return written, reports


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
