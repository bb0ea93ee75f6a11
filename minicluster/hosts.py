"""HDFS and YARN on several hosts: a master, three workers, and one more for the driver."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

from minicluster.cluster import Cluster
from minicluster.layout import Command
from minicluster.network import Network, Value

DRIVER, MASTER, WORKERS = "driver", "master", ("worker1", "worker2", "worker3")


class ClusterOfHosts(Cluster):
    """The hosts share the installed software and its configuration, and no other file of the cluster's."""

    nodes: ClassVar = (1, 2, 3)
    is_on_loopback: ClassVar = False

    @cached_property
    def network(self) -> Network:
        return Network(self.root / "hosts", (DRIVER, MASTER, *WORKERS))

    def host_of(self, server: str) -> str:
        if of_node := re.search(r"-(\d)", server):
            return WORKERS[int(of_node[1]) - 1]
        return DRIVER if server == DRIVER else MASTER

    def beside(self, server: str, command: Command) -> Command:
        return self.network.command_on(self.host_of(server), command)

    def environment(self) -> dict[str, str]:
        """All the variables of a shell on the driver's host, which has the same skyjoin as the workers."""
        folders = [self.hadoop_home / "bin", self.spark_home / "bin", self.node_python.parent, os.defpath]
        return self.hadoop_environment() | {
            "LANG": "C.UTF-8",
            "PATH": os.pathsep.join(map(str, folders)),
            "PYTHONPATH": os.pathsep.join(map(str, self.spark_home.glob("python/lib/*.zip"))),
            "SPARK_HOME": str(self.spark_home),
        }

    def start_all(self) -> None:
        self.network.start(shared=[self.software, self.conf])
        super().start_all()

    def stop(self) -> None:
        super().stop()
        self.network.stop()

    def _connected(self, server: str, talk: Callable[[str], Value]) -> Value:
        address = self.network.addresses[self.host_of(server)]
        return self.network.call_from(DRIVER, lambda: talk(address))
