"""The runner for mrjob: `inline` and `local` on this machine, `hadoop` and `emr` on a cluster."""

import pkgutil
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.progress import Progress
from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message
from skyjoin.errors import SkyjoinError
from skyjoin.io import storage
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sources.source import Split
from skyjoin.io.workspace import Workspace
from skyjoin.runners.mrjob import bundles, diagnosis, watching
from skyjoin.runners.mrjob.backends.backend import Backend
from skyjoin.runners.mrjob.bundles import Bundle
from skyjoin.runners.mrjob.tasks import lines
from skyjoin.runners.mrjob.tasks.config import CLUSTERS, JobConfig
from skyjoin.runners.mrjob.watching import Watcher
from skyjoin.settings import Settings

_BACKENDS = dict.fromkeys(("inline", "local"), "simulated:OneMachine") | {
    "hadoop": "yarn:Hadoop",
    "emr": "emr:Emr",
}


class MrjobRunner:
    """Where tasks can reach a folder of parts, they write the results there, and none comes to the driver."""

    def __init__(
        self, settings: Settings, plan: Plan, sink: Sink | None, workspace: Workspace, progress: Progress
    ) -> None:
        self._settings, self._workspace, self._progress = settings, workspace, progress
        self._parts_folder, self._parts_format = None, "tsv"
        if folder := sink and sink.folder_for_tasks(shares_disk=settings.runner not in CLUSTERS):
            self._parts_folder, self._parts_format = folder.uri, folder.format.name
        self._is_verbose = bool({"-v", "--verbose"} & {*settings.mrjob_args})
        # Made for the first job, since explaining a plan needs no cluster.
        self._backend: Backend | None = None
        self._staged: dict[str, str] = {}
        self._jobs_run, self._failed = 0, False

    def close(self) -> None:
        if self._backend:
            with watching.watched((), Progress(), self._is_verbose):
                self._backend.close(self._failed)

    def run(self, job: Job, splits: Sequence[Split]) -> Generator[Message, None, None]:
        if not splits:
            return
        self._failed = True
        with tempfile.TemporaryDirectory(dir=job.scratch) as scratch:
            with watching.watched(job.plan.steps, self._progress, self._is_verbose) as watcher:
                try:
                    backend = self._backend = self._backend or self._new_backend(job, job.scratch)
                    bundle = self._send(backend, job, splits)
                    self._run_steps(backend, job, bundle, watcher)
                    output = backend.lines_in(storage.child(bundle.config.home, "output"))
                    reports = lines.for_driver(output, Path(scratch, "spill"))
                except SkyjoinError:
                    raise
                # mrjob and boto3 raise errors of every class.
                except Exception as error:
                    raise diagnosis.refusal(error, watcher) from error
            self._failed = False
            if not bundle.config.on_cluster:
                yield from _results_in(Path(bundle.config.results_folder))
            yield from reports

    def _new_backend(self, job: Job, scratch: Path) -> Backend:
        defaults: dict[str, object] = {"num_cores": job.plan.budget.workers}
        if self._workspace.resumes:
            defaults["local_tmp_dir"] = str(self._workspace.kept)
        runner = self._settings.runner
        kind: type[Backend] = pkgutil.resolve_name(f"{__package__}.backends.{_BACKENDS[runner]}")
        return kind(runner, self._settings.mrjob_args, defaults, scratch)

    def _send(self, backend: Backend, job: Job, splits: Sequence[Split]) -> Bundle:
        self._jobs_run += 1
        name = f"job-{self._jobs_run}"
        home, folder = storage.child(backend.shared_folder, name), backend.local_folder / name
        config = JobConfig(self._settings.runner, home, {}, self._parts_folder, self._parts_format)
        bundle = bundles.gather(job, splits, config, folder, self._staged)
        if not config.on_cluster:
            Path(config.results_folder).mkdir()
        backend.put(folder, home)
        return bundle

    def _run_steps(self, backend: Backend, job: Job, bundle: Bundle, watcher: Watcher) -> None:
        runner = backend.runner_for(job.plan, bundle)
        try:
            runner.run()
        except BaseException as error:
            backend.end_job(runner, failed=True)
            if folder := bundle.config.sink:
                with suppress(OSError, SkyjoinError):
                    folder.remove_parts()
            if not isinstance(error, Exception):
                raise
            raise diagnosis.FailedJob(job, bundle, backend, runner, watcher).error(error) from error
        backend.end_job(runner, failed=False)
        watcher.end_step()


def _results_in(folder: Path) -> Iterator[Message]:
    """On one machine, tasks are numbered in the order of their keys."""
    for path in sorted(folder.glob("[!.]*")):
        yield from (
            Message(DRIVER, 0, RESULT, batch) for batch in spill.Spilled([str(path)], spill.index_of(path))
        )
        path.unlink()
