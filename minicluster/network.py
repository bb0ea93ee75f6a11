"""Several hosts on one machine, as Linux namespaces that are joined by a bridge. It needs root.

The bridge is in a namespace of its own, and no link or route leads to the machine's network. Each namespace
is held by a process that waits for a pipe from this process to close. So however this process ends, the
kernel ends all that runs on the hosts, and removes their links and mounts.
"""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from minicluster.installing import ClusterError
from minicluster.layout import Command

Value = TypeVar("Value")
_SWITCH = "switch"
_UNSHARE = ("unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
# The hosts know each other by their /etc/hosts, and ask no name server.
_NAME_SOURCES = "passwd: files\ngroup: files\nhosts: files\n"


def why_impossible() -> str | None:
    """The reason why this process cannot make hosts, if there is one."""
    if os.getuid():
        return "only root can make network namespaces"
    if missing := [program for program in ("ip", "unshare", "nsenter") if not shutil.which(program)]:
        return f"making hosts needs {' and '.join(missing)}, from iproute2 and util-linux"
    tried = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return f"this machine allows no namespaces: {tried.stderr.strip()}" if tried.returncode else None


class Network:
    """Each host has its own name, address, processes and temporary folder. `folder` keeps their files."""

    def __init__(self, folder: Path, hosts: Sequence[str]) -> None:
        self._folder, self._temporary = folder, Path(tempfile.gettempdir()).resolve()
        self.addresses = {host: f"10.47.0.{number}" for number, host in enumerate(hosts, 1)}
        self._holders: dict[str, subprocess.Popen[str]] = {}

    def start(self, shared: Sequence[Path]) -> None:
        """Of the machine's temporary folder, the hosts see only the folders in `shared`."""
        self._folder.mkdir()
        names = {"localhost": "127.0.0.1"} | self.addresses
        (self._folder / "hosts").write_text("".join(f"{address} {name}\n" for name, address in names.items()))
        (self._folder / "nsswitch.conf").write_text(_NAME_SOURCES)
        self._hold(_SWITCH, [])
        self._ip(_SWITCH, "link add name bridge0 up type bridge")
        for host, address in self.addresses.items():
            self._hold(host, self._set_up_commands(host, shared))
            self._ip(_SWITCH, f"link add name {host} up type veth peer name eth0 netns {self._pid_of(host)}")
            self._ip(host, f"address add {address}/24 dev eth0", "link set dev eth0 up", "link set dev lo up")
            self.plug_in(host)

    def stop(self) -> None:
        while self._holders:
            self._holders.popitem()[1].communicate()

    def cut_off(self, host: str) -> None:
        """The host runs on, and its packets are lost. Neither it nor any other host is told."""
        self._ip(_SWITCH, f"link set dev {host} nomaster")

    def plug_in(self, host: str) -> None:
        self._ip(_SWITCH, f"link set dev {host} master bridge0")

    def command_on(self, host: str, command: Command) -> Command:
        pid = self._pid_of(host)
        spaces = ("--net", "--uts", "--mount", f"--pid=/proc/{pid}/ns/pid_for_children")
        return ["nsenter", f"--target={pid}", *spaces, *command]

    def call_from(self, host: str, function: Callable[[], Value]) -> Value:
        """Call a function whose connections start from a host. It must use addresses, and not names."""

        def in_namespace() -> Value:
            with open(f"/proc/{self._pid_of(host)}/ns/net") as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                    raise ClusterError(f"Cannot enter {host}: {os.strerror(ctypes.get_errno())}")
            return function()

        # Only this thread moves, and it ends with the call.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(in_namespace).result()

    def seen_from_outside(self, host: str, path: Path) -> Path:
        """Where this process finds what a host has at `path`, in its temporary folder."""
        return self._folder / host / path.relative_to(self._temporary)

    def _set_up_commands(self, host: str, shared: Sequence[Path]) -> list[Command]:
        private = self.seen_from_outside(host, self._temporary)
        private.mkdir()
        private.chmod(0o1777)
        commands: list[Command] = [["hostname", host]]
        for name in ("hosts", "nsswitch.conf"):
            commands.append(["mount", "--bind", self._folder / name, f"/etc/{name}"])
        for folder in shared:
            if folder.is_relative_to(self._temporary):
                (mount_point := self.seen_from_outside(host, folder)).mkdir(parents=True)
                commands.append(["mount", "--bind", folder, mount_point])
        return [*commands, ["mount", "--rbind", private, self._temporary]]

    def _hold(self, name: str, set_up: Sequence[Command]) -> None:
        lines = [*(shlex.join(map(str, command)) for command in set_up), "echo ready", "read -r || true"]
        holder = self._holders[name] = subprocess.Popen(
            [*_UNSHARE, "bash", "-ec", "\n".join(lines)],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        assert holder.stdout
        # Until it answers, it may still be in the machine's own namespaces.
        if (said := holder.stdout.readline()) != "ready\n":
            raise ClusterError(f"Cannot make the host {name}: {said}")

    def _pid_of(self, name: str) -> int:
        return self._holders[name].pid

    def _ip(self, name: str, *commands: str) -> None:
        command = ["nsenter", f"--target={self._pid_of(name)}", "--net", "ip", "-batch", "-"]
        done = subprocess.run(command, input="\n".join(commands), capture_output=True, text=True)
        if done.returncode:
            raise ClusterError(f"ip failed on {name}: {done.stderr}")
