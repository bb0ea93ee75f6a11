"""What a task needs to know besides the plan: how its input is cut, and where to leave things."""

import msgspec

from skyjoin.io import storage
from skyjoin.io.registry import FORMATS
from skyjoin.io.sinks.folder import FolderSink

CONFIG_FILE = "config.json"
CLUSTERS = ("hadoop", "emr")


class JobConfig(msgspec.Struct, frozen=True):
    runner: str
    home: str
    """The job's own folder, which the driver and every task can reach."""
    split_parts: dict[str, tuple[int, int]] = {}
    """The source and part of each file that the runner cuts. Any other input is a manifest of splits."""
    parts_folder: str | None = None
    """Where tasks write the results, in `parts_format`. Without it they go to the driver."""
    parts_format: str = "tsv"
    rejects: str | None = None
    """Where a closing step writes rejected rows, in a job that has no driver."""
    environment: dict[str, str] = {}
    """How to find the storage that the driver found. A node's own variables come first."""

    @property
    def on_cluster(self) -> bool:
        return self.runner in CLUSTERS

    @property
    def sink(self) -> FolderSink | None:
        return FolderSink(self.parts_folder, FORMATS[self.parts_format]) if self.parts_folder else None

    @property
    def failures_folder(self) -> str:
        return storage.child(self.home, "failures")

    @property
    def results_folder(self) -> str:
        """On one machine, results wait here for the driver, and are spared the later steps."""
        return storage.child(self.home, "results")
