"""EMR's part in a test. moto takes steps and runs none, so their commands are run here, on the cluster."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager

import boto3
from moto.core import DEFAULT_ACCOUNT_ID
from moto.emr.models import emr_backends
from moto.emr.responses import ElasticMapReduceResponse

REGION = "eu-west-1"
_OPEN = ("PENDING", "RUNNING")


class Emr:
    def __init__(self, monkeypatch):
        monkeypatch.setenv("AWS_DEFAULT_REGION", REGION)
        # boto3 would keep to the region and keys of an earlier test.
        monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
        self.received, self.said, self._process = [], "", None
        # moto keeps all clusters in this region, so only a request's signature shows which one was meant.
        self.clusters = emr_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].clusters
        self.regions, describe = set(), ElasticMapReduceResponse.describe_cluster

        def describe_cluster(request):
            self.regions.add(request.headers["Authorization"].split("/")[2])
            return describe(request)

        monkeypatch.setattr(ElasticMapReduceResponse, "describe_cluster", describe_cluster)
        self.clusters.clear()
        monkeypatch.setattr(ElasticMapReduceResponse, "cancel_steps", self._canceller(), raising=False)

    def _canceller(self):
        """As on EMR, this ends a step's process, and not the YARN application that it started."""

        def cancel_steps(request):
            for step in self.clusters[request._get_param("ClusterId")].steps:
                if step.id in request._get_param("StepIds") and step.state in _OPEN:
                    step.state = "CANCELLED"
                    if self.received[-1:] == [step]:
                        os.killpg(self._process.pid, signal.SIGKILL)
            return "{}"

        return cancel_steps

    def start_cluster(self, concurrency=1):
        instances = {
            "MasterInstanceType": "m5.xlarge",
            "InstanceCount": 1,
            "KeepJobFlowAliveWhenNoSteps": True,
        }
        return (
            boto3.Session()
            .client("emr")
            .run_job_flow(
                Name="test",
                ReleaseLabel="emr-7.13.0",
                Applications=[{"Name": "Hadoop"}],
                Instances=instances,
                JobFlowRole="EMR_EC2_DefaultRole",
                ServiceRole="EMR_DefaultRole_V2",
                StepConcurrencyLevel=concurrency,
            )["JobFlowId"]
        )

    def run_steps(self):
        for cluster in list(self.clusters.values()):
            waiting = [step for step in cluster.steps if step.state in _OPEN]
            if cluster.step_concurrency_level > 1:
                # EMR would refuse any other action, and run the steps side by side.
                assert [step.action_on_failure for step in waiting] in ([], ["CONTINUE"])
            for step in waiting:
                succeeded = step.state in _OPEN and self._succeeds(step)
                step.state = "COMPLETED" if succeeded else "FAILED" if step.state in _OPEN else step.state
                if step.state == "FAILED" and step.action_on_failure != "CONTINUE":
                    for later in (later for later in waiting if later.state in _OPEN):
                        later.state = "CANCELLED"

    def _succeeds(self, step):
        assert step.jar == "command-runner.jar"
        self._process = subprocess.Popen(
            step.args, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
        )
        self.received.append(step)
        self.said += self._process.communicate()[0]
        return self._process.returncode == 0

    @contextmanager
    def running(self):
        """Run steps as they arrive, for a driver that waits for them."""
        stop = threading.Event()

        def serve():
            try:
                while not stop.wait(0.1):
                    self.run_steps()
                self.run_steps()
            except BaseException:
                # Or else the driver would wait for ever.
                for step in (step for cluster in self.clusters.values() for step in cluster.steps):
                    step.state = "FAILED" if step.state in _OPEN else step.state
                raise

        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
