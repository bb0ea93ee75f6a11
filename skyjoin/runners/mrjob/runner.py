"""The runner for mrjob: `inline` and `local` on this machine, `hadoop` and `emr` on a cluster."""

import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skyjoin.engine.job import Job
from skyjoin.engine.runner import Progress
from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Mail
from skyjoin.errors import SkyjoinError
from skyjoin.io import storage
from skyjoin.io.sinks import destination
from skyjoin.io.sinks.destination import Destination
from skyjoin.io.sources.source import Piece
from skyjoin.io.workspace import Workspace
from skyjoin.runners.mrjob import bundles, diagnosis, watching
from skyjoin.runners.mrjob.backends import backend
from skyjoin.runners.mrjob.backends.backend import Site
from skyjoin.runners.mrjob.bundles import Bundle
from skyjoin.runners.mrjob.tasks import lines
from skyjoin.runners.mrjob.tasks.config import CLUSTERS, Orders
from skyjoin.runners.mrjob.watching import Watcher
from skyjoin.settings import Settings


class MrjobRunner:
    """With a `folder` that tasks can reach, they write the results there, and none comes to the driver."""

    def __init__(
        self, settings: Settings, folder: Destination | None, workspace: Workspace, progress: Progress
    ) -> None:
        self._settings, self._workspace, self._progress = settings, workspace, progress
        self._parts_folder, self._parts_format = None, folder.format.name if folder else "tsv"
        if folder and folder.uri and storage.is_remote(folder.uri):
            self._parts_folder = folder.uri
        elif folder and folder.uri and settings.runner not in CLUSTERS:
            self._parts_folder = str(storage.local_path(folder.uri).absolute())
        self._is_verbose = bool({"-v", "--verbose"} & {*settings.mrjob_args})
        # Made for the first job, since explaining a plan needs no cluster.
        self._site: Site | None = None
        self._staged: dict[str, str] = {}
        self._jobs_run, self._failed = 0, False

    def close(self) -> None:
        if self._site:
            with watching.watched((), Progress(), self._is_verbose):
                self._site.close(self._failed)

    def run(
        self, job: Job, pieces: Sequence[Piece], own_pieces: bool = False, text_file: Path | None = None
    ) -> Generator[Mail, None, None]:
        if not pieces:
            return
        self._failed = True
        with tempfile.TemporaryDirectory(dir=job.scratch) as scratch:
            with watching.watched(job.plan.steps, self._progress, self._is_verbose) as watcher:
                try:
                    site = self._site = self._site or self._new_site(job, job.scratch)
                    bundle = self._send(site, job, pieces, own_pieces)
                    self._run_steps(site, job, bundle, watcher)
                    output = site.lines_in(storage.child(bundle.orders.home, "output"))
                    reports = lines.for_driver(output, Path(scratch, "mail"))
                except SkyjoinError:
                    raise
                # mrjob and boto3 raise errors of every class.
                except Exception as error:
                    raise diagnosis.refusal(error, watcher) from error
            self._failed = False
            if not bundle.orders.on_cluster:
                yield from _results_in(Path(bundle.orders.results_folder))
            yield from reports

    def _new_site(self, job: Job, scratch: Path) -> Site:
        defaults: dict[str, object] = {"num_cores": job.plan.budget.workers}
        if self._workspace.resumes:
            defaults["local_tmp_dir"] = str(self._workspace.kept)
        runner = self._settings.runner
        return backend.SITES[runner](runner, self._settings.mrjob_args, defaults, scratch)

    def _send(self, site: Site, job: Job, pieces: Sequence[Piece], own_pieces: bool) -> Bundle:
        self._jobs_run += 1
        name = f"job-{self._jobs_run}"
        home, folder = storage.child(site.shared_folder, name), site.local_folder / name
        orders = Orders(self._settings.runner, home, {}, self._parts_folder, self._parts_format)
        bundle = bundles.gather(job, pieces, own_pieces, orders, folder, self._staged)
        if not orders.on_cluster:
            Path(orders.results_folder).mkdir()
        site.put(folder, home)
        return bundle

    def _run_steps(self, site: Site, job: Job, bundle: Bundle, watcher: Watcher) -> None:
        runner = site.runner_for(job.plan, bundle)
        try:
            runner.run()
        except BaseException as error:
            site.end_job(runner, failed=True)
            if self._parts_folder:
                with suppress(OSError, SkyjoinError):
                    destination.remove_parts(self._parts_folder)
            if not isinstance(error, Exception):
                raise
            raise diagnosis.FailedJob(job, bundle, site, runner, watcher).error(error) from error
        site.end_job(runner, failed=False)
        watcher.end_step()


def _results_in(folder: Path) -> Iterator[Mail]:
    """On one machine, tasks are numbered in the order of their keys."""
    for path in sorted(folder.glob("[!.]*")):
        yield from (Mail(DRIVER, 0, RESULT, batch) for batch in spill.Bag([str(path)], spill.index_of(path)))
        path.unlink()
