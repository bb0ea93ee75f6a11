"""mrjob's log, turned into progress and kept for an error's message. It is printed only on request."""

import logging
import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from skyjoin.engine.progress import Progress
from skyjoin.runners.mrjob.bundles import step_names

_STEP_STARTS = re.compile(r"(?:Running|Waiting for) [Ss]tep (\d+) of")
_JOB_ID = re.compile(r"\b(?:job_\w*\d+_\d+|j-[A-Z0-9]{8,})\b")
_COMPLAINT = re.compile(r"^(?!\s+at ).*(?:Error|Exception|FAILED|TERMINAT).*", re.MULTILINE)
_JAVA_FRAME = re.compile(r"\n\s+at .*")
_ATTEMPT_FAILS = re.compile(r"Task Id : (attempt\w+)_\d+, Status : FAILED\s*(?:\[[^]]*\])?(.*)")
_TASK_FAILS = re.compile(r"Task failed task(\w+)")
_LINES_KEPT = 8


class Watcher(logging.Handler):
    def __init__(self, stages: Sequence[str], progress: Progress, is_verbose: bool) -> None:
        super().__init__()
        self.step_names = step_names(stages)
        self.step: int | None = None
        """The step that was started last."""
        self.job_id: str | None = None
        """Hadoop's job, or EMR's cluster."""
        self.failed_task: str | None = None
        """The task for which Hadoop gave the job up, as the names of its attempts start."""
        self.diagnostics: dict[str, str] = {}
        """What Hadoop said of each task's latest failed attempt."""
        self.complaints: deque[str] = deque(maxlen=_LINES_KEPT)
        self._progress, self._is_verbose = progress, is_verbose

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage().strip()
        if self._is_verbose:
            print(message, file=sys.stderr)
        if started := _STEP_STARTS.match(message):
            self.end_step()
            self.step = int(started[1]) - 1
            self.complaints.clear()
            self._progress.start(self.step_names[self.step], 1)
        elif attempt := _ATTEMPT_FAILS.match(message):
            self.diagnostics[attempt[1]] = attempt[2]
        elif record.levelno >= logging.ERROR:
            self.complaints.append(_JAVA_FRAME.sub("", message))
        else:
            self.complaints.extend(_COMPLAINT.findall(message))
        if failed := _TASK_FAILS.search(message):
            self.failed_task = f"attempt{failed[1]}"
        if named := _JOB_ID.search(message):
            self.job_id = named[0]

    def end_step(self) -> None:
        if self.step is not None:
            self._progress.advance()


@contextmanager
def watched(stages: Sequence[str], progress: Progress, is_verbose: bool) -> Iterator[Watcher]:
    logger, watcher = logging.getLogger("mrjob"), Watcher(stages, progress, is_verbose)
    level, propagates = logger.level, logger.propagate
    logger.addHandler(watcher)
    # A caller who has set a level for mrjob wants its messages.
    logger.propagate = propagates and level != logging.NOTSET
    logger.setLevel(min(level or logging.INFO, logging.INFO))
    try:
        yield watcher
    finally:
        logger.removeHandler(watcher)
        logger.setLevel(level)
        logger.propagate = propagates
