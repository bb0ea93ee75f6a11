"""The job as mrjob sees it: its options and steps. Its tasks are in `task.py`."""

from collections.abc import Mapping, Sequence

from mrjob.job import MRJob
from mrjob.step import MRStep

from skyjoin.runners.mrjob.bundles import REDUCERS


class StagesJob(MRJob):  # type: ignore[misc]
    step_settings: Sequence[Mapping[str, str]] = ()
    """Hadoop's settings for each step."""

    def steps(self) -> list[MRStep]:
        """Only the first step maps. The others take lines that are already addressed."""
        return [
            MRStep(
                **({"mapper": self.mapper} if number == 0 else {}),
                **({"reducer": self.reducer} if int(settings[REDUCERS]) else {}),
                jobconf=dict(settings),
            )
            for number, settings in enumerate(self.step_settings)
        ]
