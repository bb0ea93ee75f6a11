"""EMR as a backend, with steps that stop when their driver does."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import boto3
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError
from mrjob.emr import EMRJobRunner
from mrjob.util import to_lines

from skyjoin.errors import UsageError
from skyjoin.io import storage
from skyjoin.runners.mrjob.backends.backend import Backend, ForAnyPath
from skyjoin.runners.mrjob.bundles import NODE_PYTHON
from skyjoin.runners.mrjob.tasks.lines import BUFFER_BYTES

TAGS = "mapreduce.job.tags"
# EMR's cancelling ends only Hadoop's client. The job itself has to be killed on the cluster.
_KILL_TAGGED = (
    'yarn application -list -appTags "$1" | grep -o "^application_[0-9_]*" | xargs -r yarn application -kill'
)


class EmrRunner(ForAnyPath, EMRJobRunner):  # type: ignore[misc]
    def get_hadoop_version(self) -> str:
        """A step with no reducer needs one, and a cluster's description may not have it."""
        return str(super().get_hadoop_version() or "3")

    @property
    def _is_shared(self) -> bool:
        return bool(self._opts["cluster_id"] or self._opts["pool_clusters"])

    @property
    def _tag(self) -> str:
        return str(self._job_key).lower()

    def _add_steps_in_batch(self) -> bool:
        """A cluster that runs several steps at once would run a batch out of order, if it took one."""
        return not self._is_shared and bool(super()._add_steps_in_batch())

    def _jobconf_for_step(self, step_num: int) -> dict[str, Any]:
        settings: dict[str, Any] = super()._jobconf_for_step(step_num)
        return settings | {TAGS: ",".join(filter(None, [settings.get(TAGS), self._tag]))}

    def _run(self) -> None:
        try:
            super()._run()
        except (KeyboardInterrupt, SystemExit):
            # A cluster of this job's own is ended by `cleanup`.
            if self._is_shared and self._step_ids:
                self._cancel(self._step_ids[-1])
            raise

    def _cancel(self, step_id: str) -> None:
        client, cluster_id = self.make_emr_client(), self._cluster_id
        command = {"Jar": "command-runner.jar", "Args": ["bash", "-c", _KILL_TAGGED, "bash", self._tag]}
        step = {"Name": "skyjoin: stop", "ActionOnFailure": "CONTINUE", "HadoopJarStep": command}
        try:
            client.cancel_steps(
                ClusterId=cluster_id, StepIds=[step_id], StepCancellationOption="TERMINATE_PROCESS"
            )
            client.add_job_flow_steps(JobFlowId=cluster_id, Steps=[step])
        except (Boto3Error, BotoCoreError, ClientError) as error:
            logging.getLogger("skyjoin").warning(f"{step_id} may still be running on {cluster_id}: {error}")


class Emr(Backend):
    runner_classes: ClassVar = {"emr": EmrRunner}
    _DEFAULTS = Backend._DEFAULTS | {
        # Otherwise mrjob adds steps one at a time, to a cluster that ends after the first.
        "add_steps_in_batch": True,
        "applications": ["Hadoop"],
        "bootstrap_python": False,
        "image_version": "7.13.0",
        "python_bin": [NODE_PYTHON],
        # Otherwise mrjob waits ten minutes after each step for its logs to reach S3.
        "read_logs": False,
    }

    def __init__(
        self, runner: str, arguments: Sequence[str], defaults: Mapping[str, Any], scratch: Path
    ) -> None:
        # mrjob would take us-west-2, whatever the user's default.
        region = boto3.Session().region_name or os.environ.get("AWS_REGION")
        super().__init__(runner, arguments, {**defaults, "region": region}, scratch)
        if not any(
            self.options[name] for name in ("cluster_id", "bootstrap_actions", "bootstrap", "image_id")
        ):
            raise UsageError(
                "A new EMR cluster would have no skyjoin. Give --cluster-id, or --conf-path with a "
                "bootstrap action as in emr_configs/emr.conf."
            )

    @property
    def shared_folder(self) -> str:
        return str(self._keeper._cloud_tmp_dir).rstrip("/")

    def _places_within(self, home: str) -> dict[str, str]:
        return {"cloud_tmp_dir": home, "cloud_log_dir": self.options["cloud_log_dir"]}

    def put(self, folder: Path, uri: str) -> None:
        self._keeper.fs.mkdir(uri)
        for entry in storage.files_under(str(folder)):
            self._keeper.fs.put(entry.uri, storage.child(uri, Path(entry.uri).relative_to(folder).as_posix()))

    def lines_in(self, folder: str) -> Iterator[bytes]:
        client = self._keeper.fs.s3.make_s3_client()
        for uri in self._keeper.fs.ls(storage.child(folder, "part-*")):
            bucket, _, key = uri.partition("://")[2].partition("/")
            yield from to_lines(client.get_object(Bucket=bucket, Key=key)["Body"].iter_chunks(BUFFER_BYTES))
