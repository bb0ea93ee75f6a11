"""Where a cluster keeps its files, and on which ports it listens."""

import json
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

HOST = "127.0.0.1"
NODES = (1, 2)
MARK = "MINICLUSTER_PROCESS"
"""The variable by which a cluster's processes, and all that they start, are found again."""
_PORT_NAMES = [
    *("namenode", "namenode-web", "history", "history-web", "history-admin"),
    *("yarn", "yarn-scheduler", "yarn-tracker", "yarn-admin", "yarn-web"),
    *(f"datanode-{node}{part}" for node in NODES for part in ("", "-ipc", "-web")),
    *(f"nodemanager-{node}{part}" for node in NODES for part in ("", "-localizer", "-web", "-shuffle")),
    *(f"{server}{part}" for server in ("spark-master", "spark-1", "spark-2") for part in ("", "-web")),
    *(f"{server}{part}" for server in ("s3", "master", "volume", "filer") for part in ("", "-grpc")),
]
# Below the ports that the kernel hands to outgoing connections, one of which could take a port first.
_PORTS_TRIED = range(20_000, 32_000)


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def hadoop_home(self) -> Path:
        return self.root / "hadoop"

    @property
    def conf(self) -> Path:
        return self.hadoop_home / "etc/hadoop"

    @property
    def jars(self) -> Path:
        return self.hadoop_home / "share/hadoop/common"

    @property
    def conda(self) -> Path:
        return self.root / "conda"

    @property
    def staged(self) -> Path:
        return self.root / "staged"

    @property
    def node_python(self) -> Path:
        return self.root / "skyjoin/bin/python"

    @property
    def spark_home(self) -> Path:
        return self.root / "spark"

    @property
    def spark_url(self) -> str:
        return f"spark://{self.address('spark-master')}"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def address(self, name: str) -> str:
        return f"{HOST}:{self.ports[name]}"

    @cached_property
    def ports(self) -> dict[str, int]:
        """Chosen once, so that every process that opens this cluster has the same."""
        path = self.root / "ports.json"
        if not path.exists():
            path.write_text(json.dumps(dict(zip(_PORT_NAMES, _free_ports(len(_PORT_NAMES)), strict=True))))
        ports: dict[str, int] = json.loads(path.read_text())
        return ports


def _free_ports(count: int) -> list[int]:
    ports: list[int] = []
    with ExitStack() as held:
        for port in _PORTS_TRIED:
            try:
                held.enter_context(socket.create_server((HOST, port)))
            except OSError:
                continue
            ports.append(port)
            if len(ports) == count:
                break
    return ports
