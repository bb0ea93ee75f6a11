"""The cluster as a test sees it, through Hadoop's own commands and REST interfaces."""

import getpass
import io
import os
import subprocess
import time

import pyarrow.parquet
from fsspec.implementations.webhdfs import WebHDFS


def wait_for(condition, limit_s=300):
    deadline = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


def parquet_of(table, **options):
    pyarrow.parquet.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


class Hadoop:
    """Names are within a new HDFS folder that only this user may enter."""

    def __init__(self, cluster):
        self.cluster, self._user = cluster, getpass.getuser()
        self.files = WebHDFS("127.0.0.1", cluster.ports["namenode-web"], user=self._user)
        self.files.session.trust_env = False
        self.folder = f"/user/{self._user}/test-{os.urandom(4).hex()}"
        self.files.mkdir(self.folder)
        self._earlier = set()
        self._earlier = {application["id"] for application in self.applications()}

    def uri(self, name):
        return f"hdfs://{self.folder}/{name}"

    def write(self, name, content):
        url = self.files._call("CREATE", "put", f"{self.folder}/{name}", redirect=False).headers["Location"]
        self.files.session.put(url, data=content).raise_for_status()
        return self.uri(name)

    def read(self, name):
        return self.files._call("OPEN", path=f"{self.folder}/{name}").content

    def status(self, name):
        return self.files.info(f"{self.folder}/{name}")

    def names_in(self, name):
        path = f"{self.folder}/{name}"
        return [found["pathSuffix"] for found in self.files.ls(path, detail=True)]

    def output_lines(self, name):
        """The lines of a finished folder of parts."""
        names = self.names_in(name)
        assert "_SUCCESS" in names and all(found.startswith(("_", "part-")) for found in names), names
        return b"".join(self.read(f"{name}/{part}") for part in names if part[0] != "_").splitlines()

    def result_lines(self, name):
        return [line.decode() for line in self.output_lines(name)]

    def temporary_folders(self):
        return self.files.glob(f"/user/{self._user}/tmp/mrjob/*")

    def run(self, *command):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def applications(self):
        """Those of this test, in order."""
        found = (self.cluster.ask("yarn", "ws/v1/cluster/apps")["apps"] or {}).get("app", [])
        return sorted((one for one in found if one["id"] not in self._earlier), key=lambda one: one["id"])

    def wait_until_idle(self):
        wait_for(lambda: all(one["finalStatus"] != "UNDEFINED" for one in self.applications()), 120)

    def outcomes(self):
        self.wait_until_idle()
        return [(one["applicationType"], one["finalStatus"]) for one in self.applications()]

    def jobs(self):
        """The history server's account of this test's jobs."""
        self.wait_until_idle()
        ids = [one["id"].replace("application", "job") for one in self.applications()]
        return [self.cluster.ask("history", f"ws/v1/history/mapreduce/jobs/{id}")["job"] for id in ids]

    def python(self, folder, script):
        return python_behind(script, self.cluster, folder)


def python_behind(script, cluster, folder):
    """The nodes' Python behind a script, in which `task` runs it and $attempt is like r_000000_0."""
    path = folder / "python"
    path.write_text(
        f'#!/bin/bash\narguments=("$@")\ntask() {{ {cluster.node_python} "${{arguments[@]}}"; }}\n'
        f"attempt=${{mapreduce_task_attempt_id#attempt_*_*_}}\n{script}\n"
    )
    path.chmod(0o755)
    return path
