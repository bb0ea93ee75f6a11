"""Where Hadoop is installed, and where its configuration says that the NameNodes answer HTTP."""

import os
import shutil
import socket
from pathlib import Path
from xml.etree import ElementTree

_ADDRESSES = ("fs.defaultFS", "dfs.namenode.http", "dfs.ha.namenodes")
_RPC_PORT = "8020"
# The defaults of Hadoop 3, and then of Hadoop 2.
_WEB_PORTS = {"http": ("9870", "50070"), "https": ("9871", "50470")}


def command() -> str:
    home = os.environ.get("HADOOP_HOME") or os.environ.get("HADOOP_COMMON_HOME")
    in_home = home and shutil.which("hadoop", path=os.path.join(home, "bin"))
    return os.environ.get("SKYJOIN_HADOOP_BIN") or in_home or "hadoop"


def folder() -> Path | None:
    """None if the user has named a command, which may have settings of its own."""
    if os.environ.get("SKYJOIN_HADOOP_BIN"):
        return None
    if named := os.environ.get("HADOOP_CONF_DIR"):
        return Path(named)
    program = shutil.which(command())
    beside = [Path(program).resolve().parent.parent / "etc/hadoop"] if program else []
    return next((path for path in (*beside, Path("/etc/hadoop/conf")) if path.is_dir()), None)


def web_addresses(conf: Path, authority: str) -> list[str]:
    """The URLs to try for `hdfs://authority/`. There are none for a cluster that `conf` does not describe."""
    settings = _read(conf)
    scheme, _, default = settings.get("fs.defaultFS", "").rstrip("/").partition("://")
    default = default if scheme == "hdfs" else ""
    web = "https" if settings.get("dfs.http.policy") == "HTTPS_ONLY" else "http"
    key, name = f"dfs.namenode.{web}-address", authority or default
    if pair := settings.get(f"dfs.ha.namenodes.{name}"):
        keys = [f"{key}.{name}.{namenode.strip()}" for namenode in pair.split(",")]
        return [f"{web}://{settings[key]}" for key in keys if key in settings]
    if not default or (name != default and _resolved(name) != _resolved(default)):
        return []
    host, _, port = settings.get(key, "0.0.0.0").partition(":")
    host = name.partition(":")[0] if host == "0.0.0.0" else host
    return [f"{web}://{host}:{port}" for port in ([port] if port else _WEB_PORTS[web])]


def _read(conf: Path) -> dict[str, str]:
    paths = (path for name in ("core-site.xml", "hdfs-site.xml") if (path := conf / name).is_file())
    try:
        entries = [entry for path in paths for entry in ElementTree.parse(path).iter("property")]
    except (OSError, ElementTree.ParseError):
        # Hadoop's own command says what is wrong with them.
        return {}
    found = {entry.findtext("name", "").strip(): entry.findtext("value", "").strip() for entry in entries}
    # Only Hadoop knows what a variable stands for.
    has_variable = any("${" in value for name, value in found.items() if name.startswith(_ADDRESSES))
    return {} if has_variable else found


def _resolved(authority: str) -> tuple[str, str]:
    host, _, port = authority.partition(":")
    try:
        return socket.gethostbyname(host), port or _RPC_PORT
    except OSError:
        return host, port or _RPC_PORT
