"""Hadoop from Maven Central, SeaweedFS and Python from conda-forge, and skyjoin as a node would get it."""

import os
import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from minicluster.layout import MARK, Layout

_HERE = Path(__file__).parent
_BOOTSTRAP = _HERE.parent / "bootstrap"
_NEEDED = {"java": "Java 17", "mvn": "Maven", "micromamba": "micromamba", "cc": "a C compiler"}


class ClusterError(Exception):
    """The cluster could not be installed or started."""


def run(layout: Layout, *command: str | Path, **variables: str) -> None:
    environment = os.environ | variables | {MARK: str(layout.root / "set-up"), "PYTHONPATH": ""}
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise ClusterError(f"{Path(command[0]).name} failed:\n{(done.stdout + done.stderr)[-3000:]}")


def check_tools() -> None:
    if missing := [name for program, name in _NEEDED.items() if not shutil.which(program)]:
        raise ClusterError(f"The cluster needs {' and '.join(missing)} on the PATH.")


def install_conda_packages(layout: Layout) -> None:
    # Copies, since another user could not follow a link into this one's cache.
    options = ("--yes", "--always-copy", "--override-channels", "--channel", "conda-forge")
    run(layout, "micromamba", "create", *options, "--prefix", layout.conda, "seaweedfs>=4.18", "python=3.11")


def install_hadoop(layout: Layout) -> None:
    goal = ("dependency:copy-dependencies", f"-DoutputDirectory={layout.jars}", "-DincludeScope=runtime")
    run(layout, "mvn", "--batch-mode", "--quiet", "--file", _HERE / "pom.xml", *goal)
    home = layout.hadoop_home
    # mrjob looks for the streaming jar where Apache's release has it.
    (tools := home / "share/hadoop/tools/lib").mkdir(parents=True)
    shutil.move(next(layout.jars.glob("hadoop-streaming-*.jar")), tools)
    shutil.copytree(_HERE / "bin", home / "bin")
    for name in ("hdfs", "yarn", "mapred"):
        (home / "bin" / name).symlink_to("hadoop")
    (home / "jdk").symlink_to(Path(shutil.which("java") or "").resolve().parents[1])
    run(layout, "cc", "-shared", "-fPIC", "-o", layout.root / "loopback.so", _HERE / "loopback.c")


def install_spark(layout: Layout) -> None:
    """A copy of this Python's own, where other users can read it."""
    found = find_spec("pyspark")
    if not (found and found.origin):
        raise ClusterError("The cluster needs pyspark: pip install 'skyjoin[cluster]'")
    for name in ("bin", "jars", "python/lib"):
        shutil.copytree(Path(found.origin).parent / name, layout.spark_home / name)


def install_skyjoin(layout: Layout) -> None:
    """Stage this checkout, and run the bootstrap action that EMR's nodes run."""
    options = ("--no-dependencies", "--arch", platform.machine(), "--node-python", layout.node_python)
    run(layout, sys.executable, _BOOTSTRAP / "stage.py", layout.staged, *options)
    prefix, python = layout.node_python.parents[1], layout.conda / "bin/python"
    run(layout, _BOOTSTRAP / "full.sh", layout.staged, SKYJOIN_PREFIX=str(prefix), SKYJOIN_PYTHON=str(python))
    # Spark's Python workers load it for any function of Arrow batches.
    run(layout, layout.node_python, "-m", "pip", "install", "--only-binary", ":all:", "pandas")
