"""The options that say how a command runs. They change its time and memory, and never its rows."""

from dataclasses import dataclass

from joiner.indexes import INDEXES
from skyjoin.settings import values
from skyjoin.settings.declaration import Section, choice, option
from skyjoin.settings.scopes import IMPORT, OPERATIONS, QUERY, RUN_TASKS, TILED

RUNNING = Section.RUNNING
_MEMORY = (
    "Bounds the whole run. Default: 1GB, plus 400MB for each worker past two, and at most three quarters of "
    "the memory of the machine or container."
)


@dataclass(frozen=True, kw_only=True)
class RunningOptions:
    workers: int | None = option(
        RUNNING,
        RUN_TASKS,
        "N",
        "How many processes. Default: one for each core that the process may use, within its CPU quota.",
        values.COUNT,
    )
    memory: int | None = option(
        RUNNING,
        RUN_TASKS,
        "SIZE",
        _MEMORY,
        values.BYTES,
        help_for=dict.fromkeys(
            OPERATIONS + QUERY, f"{_MEMORY} On a cluster it bounds each task, and is 1GB by default."
        ),
    )
    work_dir: str | None = option(
        RUNNING, RUN_TASKS, "FOLDER", "Keep finished tasks there, so that the run can resume.", values.PATH
    )
    runner: str = option(
        RUNNING,
        OPERATIONS + QUERY,
        "NAME",
        "What runs the stages. Default: embedded.",
        values.WORD,
        "embedded",
    )
    master: str | None = option(
        RUNNING, OPERATIONS + QUERY, "URL", "Spark's master, if no session is active. Default: local[*]."
    )
    tile_rows: int | None = option(
        RUNNING,
        TILED + IMPORT + QUERY,
        "N",
        "The rows that a tile should hold. Forces tiling.",
        values.COUNT,
        help_for={
            "import": "The most rows that a cell of the table should hold.",
            "query": "The most rows that a cell of the table that INTO names should hold.",
        },
    )
    index: str = choice(RUNNING, TILED, tuple(INDEXES), "What proposes candidate pairs.", "auto")
