"""Where a cluster keeps its files, and at which addresses it listens."""

import json
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

HOST = "127.0.0.1"
MARK = "MINICLUSTER_PROCESS"
"""The variable by which a cluster's processes, and all that they start, are found again."""
# Below the ports that the kernel hands to outgoing connections, one of which could take a port first.
_PORTS = range(20_000, 32_000)

Command = list[str | Path]


@dataclass(frozen=True)
class Layout:
    """A cluster whose servers are all on this machine's loopback address."""

    root: Path
    nodes: ClassVar[tuple[int, ...]] = (1, 2)
    is_on_loopback: ClassVar[bool] = True

    def host_of(self, server: str) -> str:
        """The name of the host that has a server, one of a server's ports, or the "driver"."""
        return HOST

    def beside(self, server: str, command: Command) -> Command:
        """The command that runs `command` on a server's host."""
        return command

    @property
    def software(self) -> Path:
        """All that is installed. It names no address, so it may be a link to a folder that clusters share."""
        return (self.root / "software").resolve()

    @property
    def hadoop_home(self) -> Path:
        return self.software / "hadoop"

    @property
    def jars(self) -> Path:
        return self.hadoop_home / "share/hadoop/common"

    @property
    def class_archive(self) -> Path:
        return self.software / "classes.jsa"

    @property
    def conda(self) -> Path:
        return self.software / "conda"

    @property
    def staged(self) -> Path:
        return self.software / "staged"

    @property
    def node_python(self) -> Path:
        return self.software / "skyjoin/bin/python"

    @property
    def spark_home(self) -> Path:
        return self.software / "spark"

    @property
    def conf(self) -> Path:
        return self.root / "conf"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def spark_url(self) -> str:
        return f"spark://{self.address('spark-master')}"

    def address(self, name: str) -> str:
        return f"{self.host_of(name)}:{self.ports[name]}"

    @cached_property
    def ports(self) -> dict[str, int]:
        """Chosen once, so that every process that opens this cluster has the same."""
        path = self.root / "ports.json"
        if not path.exists():
            names = _port_names(self.nodes)
            numbers = _free_ports(len(names)) if self.is_on_loopback else _PORTS[: len(names)]
            path.write_text(json.dumps(dict(zip(names, numbers, strict=True))))
        ports: dict[str, int] = json.loads(path.read_text())
        return ports


def _port_names(nodes: tuple[int, ...]) -> list[str]:
    return [
        *("namenode", "namenode-web", "history", "history-web", "history-admin"),
        *("yarn", "yarn-scheduler", "yarn-tracker", "yarn-admin", "yarn-web"),
        *(f"datanode-{node}{part}" for node in nodes for part in ("", "-ipc", "-web")),
        *(f"nodemanager-{node}{part}" for node in nodes for part in ("", "-localizer", "-web", "-shuffle")),
        *(f"spark-{node}{part}" for node in ("master", *nodes) for part in ("", "-web")),
        *(f"{server}{part}" for server in ("s3", "master", "volume", "filer") for part in ("", "-grpc")),
    ]


def _free_ports(count: int) -> list[int]:
    ports: list[int] = []
    with ExitStack() as held:
        for port in _PORTS:
            try:
                held.enter_context(socket.create_server((HOST, port)))
            except OSError:
                continue
            ports.append(port)
            if len(ports) == count:
                break
    return ports
