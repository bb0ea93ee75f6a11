"""Starting and stopping the servers, each a process of its own."""

import getpass
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import psutil
import requests

from minicluster import installing, settings, warming
from minicluster.installing import ClusterError
from minicluster.layout import HOST, MARK, Command, Layout

Value = TypeVar("Value")
SOFTWARE_VARIABLE = "MINICLUSTER_SOFTWARE"
"""Names a folder in which to keep the software for the next cluster. Other users must be able to read it."""
_START_LIMIT_S = 600


class Cluster(Layout):
    def hadoop_environment(self) -> dict[str, str]:
        """What the clients of HDFS and YARN need, Spark among them."""
        return {
            "HADOOP_HOME": str(self.hadoop_home),
            "HADOOP_CONF_DIR": str(self.conf),
            "MRJOB_CONF": str(self.conf / "mrjob.conf"),
            "SPARK_CONF_DIR": str(self.conf),
            "PYSPARK_PYTHON": str(self.node_python),
        }

    def environment(self) -> dict[str, str]:
        """What a shell needs to use the cluster."""
        folders = [self.hadoop_home / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        return self.hadoop_environment() | {
            "MINICLUSTER": str(self.root),
            "SPARK_MASTER": self.spark_url,
            "SPARK_LOCAL_IP": HOST,
            "PYSPARK_DRIVER_PYTHON": sys.executable,
            "PATH": os.pathsep.join(map(str, folders)),
            "AWS_ENDPOINT_URL": f"http://{self.address('s3')}",
            "AWS_DEFAULT_REGION": settings.REGION,
            "AWS_ACCESS_KEY_ID": settings.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": settings.SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self, server: str) -> None:
        self._spawn(server, self._command(server))

    def kill(self, server: str = "") -> None:
        """End a server and all that it started, with no warning, as when a machine is lost. Or end all."""
        while found := self.processes(server):
            for process in found:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(found, timeout=0.2)

    def stop(self) -> None:
        self.kill()

    def processes(self, server: str = "") -> list[psutil.Process]:
        """Containers leave their parent's process group, and may outlive it, but keep its environment."""
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(MARK, "").startswith(f"{self.root}/{server}")
        ]

    def ask(self, server: str, path: str, method: str = "GET", **query: object) -> Any:
        """The answer of a server's REST interface."""

        def request(address: str) -> requests.Response:
            with requests.Session() as session:
                session.trust_env = False
                url = f"http://{address}:{self.ports[f'{server}-web']}/{path}"
                return session.request(method, url, {name: str(value) for name, value in query.items()})

        answer = self._connected(server, request)
        answer.raise_for_status()
        return answer.content and answer.json()

    def wait_until_whole(self) -> None:
        self._wait_for("namenode", lambda: self._live_datanodes() == len(self.nodes))
        for name in self._on_each_node("nodemanager"):
            self._wait_for(name, partial(self._is_registered, name))
        for server in ("history", *self._on_each_node("datanode")):
            self._wait_for_port(server)
        if self.is_on_loopback:
            self._wait_for_port("s3")
            for name in self._on_each_node("spark"):
                self._wait_for(name, partial(self._is_spark_worker, name))

    def start_all(self) -> None:
        self.logs.mkdir()
        if self._spawn("namenode", [*self._command("namenode"), "-format"]).wait():
            raise self._failure("namenode")
        for server in ("namenode", *self._on_each_node("datanode"), "yarn"):
            self.start(server)
        self._wait_for("namenode", lambda: self._live_datanodes() == len(self.nodes))
        self._make_folders()
        self._wait_for("yarn", lambda: self.ask("yarn", "ws/v1/cluster/info"))
        for server in (*self._on_each_node("nodemanager"), "history"):
            self.start(server)
        if self.is_on_loopback:
            for server in ("s3", "spark-master", *self._on_each_node("spark")):
                self.start(server)
        self.wait_until_whole()
        if not self.class_archive.exists():
            warming.warm_up(self, self.environment())

    def _on_each_node(self, role: str) -> list[str]:
        return [f"{role}-{node}" for node in self.nodes]

    def _connected(self, server: str, talk: Callable[[str], Value]) -> Value:
        """Call `talk` with the address of a server's host, from where that can be reached."""
        return talk(HOST)

    def _command(self, server: str) -> Command:
        if server == "s3":
            return self._s3_command()
        if server.startswith("spark"):
            return self._spark_command(server)
        program, role, own = {
            "namenode": ("hdfs", "namenode", None),
            "datanode": ("hdfs", "datanode", settings.of_datanode),
            "yarn": ("yarn", "resourcemanager", None),
            "nodemanager": ("yarn", "nodemanager", settings.of_nodemanager),
            "history": ("mapred", "historyserver", None),
        }[server.partition("-")[0]]
        options = [f"-D{name}={value}" for name, value in (own(self, server) if own else {}).items()]
        return [self.hadoop_home / "bin" / program, role, *options]

    def _spark_command(self, server: str) -> Command:
        role = "master.Master" if server == "spark-master" else "worker.Worker"
        options = [
            "-h",
            HOST,
            "-p",
            str(self.ports[server]),
            "--webui-port",
            str(self.ports[f"{server}-web"]),
        ]
        if server != "spark-master":
            options += ["-c", "1", "-m", "1g", "-d", str(self.root / server / "work"), self.spark_url]
        return [self.spark_home / "bin/spark-class", f"org.apache.spark.deploy.{role}", *options]

    def _is_spark_worker(self, server: str) -> bool:
        workers = self.ask("spark-master", "json/")["workers"]
        return any(one["port"] == self.ports[server] and one["state"] == "ALIVE" for one in workers)

    def _s3_command(self) -> Command:
        options = [f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false", "-s3", "-s3.port.iceberg=0"]
        options += ["-dir=.", f"-s3.config={self.conf}/s3.json"]
        options += ["-master.volumeSizeLimitMB=256", "-volume.max=1000"]
        options += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        for part in ("master", "volume", "filer", "s3"):
            options += [f"-{part}.port={self.ports[part]}", f"-{part}.port.grpc={self.ports[f'{part}-grpc']}"]
        return [self.conda / "bin/weed", "server", *options]

    def _spawn(self, server: str, command: Command) -> subprocess.Popen[bytes]:
        account, folder = _account_of(server), self.root / server
        user, group = str(account.pw_uid), str(account.pw_gid)
        subprocess.run(self.beside(server, ["install", "-d", "-o", user, "-g", group, folder]), check=True)
        shared = ("HADOOP_", "SPARK_LOCAL_IP", "AWS_ACCESS", "AWS_SECRET", "AWS_EC2")
        variables = {name: value for name, value in self.environment().items() if name.startswith(shared)}
        variables |= {
            MARK: str(folder),
            "HADOOP_OPTS": f"-Xmx512m -Djava.io.tmpdir={folder} -Dhadoop.tmp.dir={folder}",
            "HOME": str(folder),
            "JAVA_HOME": str(self.hadoop_home / "jdk"),
            "LANG": "C.UTF-8",
            "PATH": f"{self.hadoop_home}/bin:/usr/bin:/bin",
            "SPARK_DAEMON_JAVA_OPTS": installing.QUICK_JAVA,
            "SPARK_DAEMON_MEMORY": "512m",
            "SPARK_HOME": str(self.spark_home),
            "SPARK_LOCAL_DIRS": str(folder),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "TMPDIR": str(folder),
        }
        if self.is_on_loopback:
            variables["LD_PRELOAD"] = str(self.software / "loopback.so")
        if os.getuid() == 0:
            command = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", *command]
        with (self.logs / f"{server}.log").open("ab") as log:
            return subprocess.Popen(
                self.beside(server, ["env", f"--chdir={folder}", *command]),
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _live_datanodes(self) -> int:
        [state] = self.ask("namenode", "jmx", qry="Hadoop:service=NameNode,name=FSNamesystemState")["beans"]
        return int(state["NumLiveDataNodes"]) if state["FSState"] == "Operational" else 0

    def _is_registered(self, nodemanager: str) -> bool:
        nodes = (self.ask("yarn", "ws/v1/cluster/nodes", states="RUNNING")["nodes"] or {}).get("node", [])
        return any(node["id"].endswith(f":{self.ports[nodemanager]}") for node in nodes)

    def _make_folders(self) -> None:
        """As an administrator would: open places for jobs and logs, and a home that is the user's alone."""
        user = getpass.getuser()
        admin: dict[str, Any] = {"user.name": _account_of("namenode").pw_name}
        shared = ("tmp", "tmp/logs", "tmp/hadoop-yarn/staging", "tmp/hadoop-yarn/staging/history")
        for folder, permission in (*((name, 1777) for name in shared), ("user", 755), (f"user/{user}", 700)):
            for operation in ("MKDIRS", "SETPERMISSION"):
                self.ask(
                    "namenode", f"webhdfs/v1/{folder}", "PUT", op=operation, permission=permission, **admin
                )
        self.ask("namenode", f"webhdfs/v1/user/{user}", "PUT", op="SETOWNER", owner=user, **admin)

    def _wait_for_port(self, server: str) -> None:
        def listens(address: str) -> bool:
            with socket.create_connection((address, self.ports[server])):
                return True

        self._wait_for(server, lambda: self._connected(server, listens))

    def _wait_for(self, server: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_LIMIT_S
        while True:
            with suppress(OSError, ValueError):
                if is_ready():
                    return
            if time.monotonic() > deadline or not self.processes(server):
                raise self._failure(server)
            time.sleep(0.5)

    def _failure(self, server: str) -> ClusterError:
        lines = (self.logs / f"{server}.log").read_text(errors="replace").splitlines()
        said = "\n".join([line[:300] for line in lines if not line.startswith("\tat ")][-25:])
        return ClusterError(f"{server} did not start. Its log ends:\n{said}")


def _account_of(server: str) -> pwd.struct_passwd:
    """As on a real cluster, tasks are neither the user nor HDFS's superuser. Only root can arrange that."""
    if os.getuid():
        return pwd.getpwuid(os.getuid())
    return pwd.getpwnam("daemon" if server.startswith(("namenode", "datanode", "history")) else "nobody")


@contextmanager
def running(kind: type[Cluster] = Cluster) -> Iterator[Cluster]:
    """A new cluster. Its processes and files, what was stored in it included, end with the block."""
    installing.check_tools()
    pool = ThreadPoolExecutor()
    cluster = kind(Path(tempfile.mkdtemp(prefix="minicluster-")).resolve())
    umask = os.umask(0o022)
    try:
        cluster.root.chmod(0o755)
        if kept := os.environ.get(SOFTWARE_VARIABLE):
            (cluster.root / "software").symlink_to(Path(kept).absolute())
        cluster.software.mkdir(parents=True, exist_ok=True)
        for together in (
            (
                installing.install_hadoop,
                installing.install_conda_packages,
                installing.install_spark,
                settings.write,
            ),
            (installing.install_skyjoin, kind.start_all),
        ):
            for done in as_completed([pool.submit(part, cluster) for part in together]):
                done.result()
        yield cluster
    finally:
        os.umask(umask)
        # A part that is still starting fails once its processes are killed.
        waiting = threading.Thread(target=pool.shutdown)
        waiting.start()
        while waiting.is_alive():
            cluster.kill()
            waiting.join(0.1)
        cluster.stop()
        shutil.rmtree(cluster.root, ignore_errors=True)
