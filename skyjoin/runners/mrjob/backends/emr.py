"""mrjob's runner for EMR, with steps that stop when their driver does."""

import logging
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError
from mrjob.emr import EMRJobRunner

TAGS = "mapreduce.job.tags"
# EMR's cancelling ends only Hadoop's client. The job itself has to be killed on the cluster.
_KILL_TAGGED = (
    'yarn application -list -appTags "$1" | grep -o "^application_[0-9_]*" | xargs -r yarn application -kill'
)


class Runner(EMRJobRunner):  # type: ignore[misc]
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
