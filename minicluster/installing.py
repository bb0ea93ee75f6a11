"""Hadoop from Maven Central, SeaweedFS and Python from conda-forge, and skyjoin as a node would get it."""

import hashlib
import os
import platform
import runpy
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from minicluster.layout import MARK, Layout

_HERE = Path(__file__).parent
_BOOTSTRAP = _HERE.parent / "bootstrap"
_NEEDED = {"java": "Java 17", "mvn": "Maven", "micromamba": "micromamba", "cc": "a C compiler"}
QUICK_JAVA = "-Djava.net.preferIPv4Stack=true -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
"""Most JVMs here last seconds and share a few cores, so they are set to start quickly."""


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


def java_options(layout: Layout) -> str:
    """For each of Hadoop's JVMs."""
    opened = "--add-opens=java.base/java.lang=ALL-UNNAMED"
    # With no native library, Hadoop starts a program for each chmod. Java's default starts a helper first.
    starting = "-Djdk.lang.Process.launchMechanism=VFORK"
    return f"{QUICK_JAVA} {opened} {starting} -XX:SharedArchiveFile={layout.class_archive}"


def install_conda_packages(layout: Layout) -> None:
    # Copies, since another user could not follow a link into this one's cache.
    options = ("--yes", "--always-copy", "--override-channels", "--channel", "conda-forge")
    command = ("micromamba", "create", *options, "--prefix", layout.conda, "seaweedfs>=4.18", "python=3.11")
    _unless_current(layout.conda, [], lambda: run(layout, *command))


def install_hadoop(layout: Layout) -> None:
    def install() -> None:
        layout.class_archive.unlink(missing_ok=True)
        goal = ("dependency:copy-dependencies", f"-DoutputDirectory={layout.jars}", "-DincludeScope=runtime")
        run(layout, "mvn", "--batch-mode", "--quiet", "--file", _HERE / "pom.xml", *goal)
        # mrjob looks for the streaming jar where Apache's release has it.
        (tools := home / "share/hadoop/tools/lib").mkdir(parents=True)
        shutil.move(next(layout.jars.glob("hadoop-streaming-*.jar")), tools)
        shutil.copytree(_HERE / "bin", home / "bin")
        for name in ("hdfs", "yarn", "mapred"):
            (home / "bin" / name).symlink_to("hadoop")
        (home / "jdk").symlink_to(Path(shutil.which("java") or "").resolve().parents[1])
        run(layout, "cc", "-shared", "-fPIC", "-o", layout.software / "loopback.so", _HERE / "loopback.c")

    home = layout.hadoop_home
    _unless_current(home, [_HERE / "pom.xml", _HERE / "loopback.c", _HERE / "bin"], install)
    (home / "java-options").write_text(java_options(layout))


def install_spark(layout: Layout) -> None:
    """A copy of this Python's own, where other users can read it."""
    found = find_spec("pyspark")
    if not (found and found.origin):
        raise ClusterError("The cluster needs pyspark: pip install 'skyjoin[cluster]'")
    package = Path(found.origin).parent

    def install() -> None:
        for name in ("bin", "jars", "python/lib"):
            shutil.copytree(package / name, layout.spark_home / name)

    _unless_current(layout.spark_home, [package / "version.py"], install)


def install_skyjoin(layout: Layout) -> None:
    """Stage this checkout, and run the bootstrap action that EMR's nodes run."""

    def install() -> None:
        options = ("--no-dependencies", "--arch", platform.machine(), "--node-python", layout.node_python)
        # With this Python's own Cython, its cache serves other builds too. pip reads 0 as true.
        run(
            layout,
            sys.executable,
            _BOOTSTRAP / "stage.py",
            layout.staged,
            *options,
            PIP_NO_BUILD_ISOLATION="0",
        )
        prefix, python = str(layout.node_python.parents[1]), str(layout.conda / "bin/python")
        run(layout, _BOOTSTRAP / "full.sh", layout.staged, SKYJOIN_PREFIX=prefix, SKYJOIN_PYTHON=python)
        # Spark's Python workers load it for any function of Arrow batches.
        run(layout, layout.node_python, "-m", "pip", "install", "--only-binary", ":all:", "pandas")

    names = (*runpy.run_path(str(_BOOTSTRAP / "stage.py"))["SOURCES"], "bootstrap", "sampledata")
    _unless_current(layout.staged, [_HERE.parent / name for name in names], install)


def _unless_current(folder: Path, sources: list[Path], install: Callable[[], None]) -> None:
    """Have `install` fill a folder anew, unless it has done so from the same files and folders."""
    digest = hashlib.sha256()
    for source in sources:
        for path in sorted([source, *source.rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(bytes(path) + path.read_bytes())
    record = folder.with_suffix(".installed")
    if record.exists() and record.read_text() == digest.hexdigest():
        return
    record.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    install()
    record.write_text(digest.hexdigest())
