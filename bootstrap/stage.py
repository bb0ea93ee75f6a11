#!/usr/bin/env python3
"""Build this checkout, and copy it to S3 or a folder with all else that EMR's nodes and steps fetch."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from importlib.util import find_spec
from pathlib import Path

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError

from skyjoin.errors import SkyjoinError
from skyjoin.io import storage

CHECKOUT = Path(__file__).resolve().parents[1]
SOURCES = (
    "skyjoin",
    "tiler",
    "joiner",
    "dedup",
    "kernels.h",
    "setup.cfg",
    "setup.py",
    "pyproject.toml",
    "README.md",
)
LAUNCHERS = (
    "tiler/hgtiler",
    "joiner/tagmapper.py",
    "joiner/resque",
    "joiner/skewresque",
    "joiner/hgdeduplicater.py",
    "dedup/hgdeduplicater.py",
)
NODE_PYTHON_VERSION = "3.11"
# Wheels for glibc 2.28 or earlier run on Amazon Linux 2023, and on RHEL 8 and its like.
NODE_GLIBC_MINOR = 28
NODE_PLATFORMS = ("manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, NODE_GLIBC_MINOR + 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", help="such as s3://BUCKET/skyjoin")
    parser.add_argument("--no-dependencies", action="store_true", help="stage only what full.sh needs")
    parser.add_argument(
        "--arch", choices=["x86_64", "aarch64"], default="x86_64", help="aarch64 for Graviton"
    )
    parser.add_argument("--node-python", default="/opt/skyjoin/bin/python", help="what runs the launchers")
    options = parser.parse_args()
    # pip chooses dependencies for the Python that runs it, whatever --python-version says.
    if not options.no_dependencies and not sys.version.startswith(f"{NODE_PYTHON_VERSION}."):
        parser.error(f"staging the dependencies needs Python {NODE_PYTHON_VERSION}; or add --no-dependencies")
    if not find_spec("ziglang"):
        parser.error("building for the nodes needs Zig's compiler: pip install '.[stage]'")
    try:
        with tempfile.TemporaryDirectory() as work:
            stage(options, Path(work))
    except subprocess.CalledProcessError:
        sys.exit("stage.py: pip failed, as it says above. Nothing was staged.")
    except (SkyjoinError, OSError, Boto3Error, BotoCoreError) as error:
        sys.exit(f"stage.py: {error}")


def stage(options: argparse.Namespace, work: Path) -> None:
    wheel = build_wheel(work, options.arch)
    # One archive replaces the last one whole, where loose wheels would pile up beside older ones.
    files = {"project.tar": archived(wheel.parent)}
    if not options.no_dependencies:
        files["dependencies.tar"] = archived(
            download_dependencies(wheel, options.arch, work / "dependencies")
        )
    for number, name in enumerate(LAUNCHERS):
        # The node's default Python has no skyjoin.
        body = (CHECKOUT / name).read_text().partition("\n")[2]
        files[name] = work / f"launcher-{number}"
        files[name].write_text(f"#!{options.node_python}\n{body}")
    for path in (*CHECKOUT.glob("bootstrap/*.sh"), *CHECKOUT.glob("sampledata/*.[ct]sv")):
        files[path.relative_to(CHECKOUT).as_posix()] = path
    for name, path in sorted(files.items()):
        storage.put(path, uri := storage.child(options.destination, name))
        print(uri)


def build_wheel(work: Path, arch: str) -> Path:
    """Build from a copy: the build folder of a checkout keeps modules that were since deleted."""
    copy = work / "source"
    copy.mkdir()
    for name in SOURCES:
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, copy / name)
    pip("wheel", "--no-deps", "--wheel-dir", work / "project", copy, **compiling_for(arch, copy))
    return next((work / "project").glob("*.whl"))


def compiling_for(arch: str, source: Path) -> dict[str, str]:
    """Zig's compiler builds for the node's processor and glibc anywhere, with its own C++ library."""
    import ziglang

    zig, target = Path(ziglang.__file__).with_name("zig"), f"{arch}-linux-gnu.2.{NODE_GLIBC_MINOR}"
    compiler = shlex.join([str(zig), "c++", "-target", target])
    # Debian keeps Python's settings in a folder named for the processor. They are the same for both.
    (source / f"{arch}-linux-gnu").mkdir()
    headers = Path(sysconfig.get_path("include"))
    own = headers.parent / str(sysconfig.get_config_var("MULTIARCH")) / headers.name
    (source / f"{arch}-linux-gnu" / headers.name).symlink_to(own)
    (settings := source / "platform.cfg").write_text(
        f"[bdist_wheel]\nplat_name = manylinux_2_{NODE_GLIBC_MINOR}_{arch}\n"
    )
    return {
        **dict.fromkeys(("CC", "CXX"), compiler),
        **dict.fromkeys(("LDSHARED", "LDCXXSHARED"), f"{compiler} -shared -s"),
        **dict.fromkeys(("CFLAGS", "CXXFLAGS"), "-DNDEBUG -fwrapv"),
        "DIST_EXTRA_CONFIG": str(settings),
    }


def download_dependencies(wheel: Path, arch: str, folder: Path) -> Path:
    platforms = [f"--platform={platform}_{arch}" for platform in NODE_PLATFORMS]
    pip("download", "--only-binary=:all:", *platforms, "--dest", folder, wheel)
    (folder / wheel.name).unlink()
    return folder


def archived(folder: Path) -> Path:
    archive = folder.with_suffix(".tar")
    with tarfile.open(archive, "w") as tar:
        for path in sorted(folder.iterdir()):
            tar.add(path, path.name)
    return archive


def pip(*arguments: str | Path, **variables: str) -> None:
    subprocess.run(
        [sys.executable, "-m", "pip", "--quiet", *arguments], env=os.environ | variables, check=True
    )


if __name__ == "__main__":
    main()
