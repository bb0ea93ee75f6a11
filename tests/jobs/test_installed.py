"""The commands of a build that is installed outside the checkout."""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.real_data import REPOSITORY
from tests.support.runs import PLANE, SKY, expected_lines
from tests.support.staging import OFFLINE

pytestmark = pytest.mark.slow

SOURCES = runpy.run_path(str(REPOSITORY / "bootstrap/stage.py"))["SOURCES"]


def pip(*arguments):
    command = [sys.executable, "-m", "pip", "--quiet", *arguments]
    subprocess.run(command, env=os.environ | OFFLINE | {"PIP_NO_DEPS": "1"}, check=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` of an environment with a wheel that pip built from a git URL, and these dependencies."""
    folder = tmp_path_factory.mktemp("installed")
    (source := folder / "source").mkdir()
    for name in SOURCES:
        if (REPOSITORY / name).is_dir():
            shutil.copytree(
                REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "*.so")
            )
        else:
            shutil.copy(REPOSITORY / name, source)
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
        subprocess.run(["git", *command.split()], cwd=source, check=True)
    pip("wheel", "--wheel-dir", folder, f"git+{source.as_uri()}")
    shutil.rmtree(source)

    venv.create(prefix := folder / "my env")
    pip("--python", prefix / "bin/python", "install", "--no-compile", *folder.glob("*.whl"))
    # A folder named in a .pth file does not have its own .pth files run, so the checkout stays hidden.
    packages, dependencies = next(prefix.glob("lib/*/site-packages")), Path(sysconfig.get_path("purelib"))
    (packages / "dependencies.pth").write_text(str(dependencies))
    # From Python 3.12, this file of setuptools gives mrjob its distutils.
    for shim in dependencies.glob("distutils-precedence.pth"):
        shutil.copy(shim, packages / "setuptools.pth")
    return prefix / "bin"


def rows_from(*command):
    done = subprocess.run(
        command, env=os.environ | {"MRJOB_CONF": os.devnull}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return sorted(done.stdout.splitlines()[1:])


def test_a_missing_compiler_is_named(tmp_path):
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--build-lib", tmp_path]
    done = subprocess.run(
        command, cwd=REPOSITORY, env=os.environ | {"CXX": "no-such-c++"}, capture_output=True
    )
    assert done.returncode != 0 and b"needs a C++ compiler, and there is no 'no-such-c++'" in done.stderr


def test_the_skyjoin_command(cli, installed):
    where = subprocess.check_output([installed / "python", "-c", "import skyjoin; print(skyjoin.__file__)"])
    assert where.startswith(bytes(installed.parent))
    assert rows_from(installed / "skyjoin", *SKY) == expected_lines(cli, *SKY)


def test_the_xmatch_job_on_local(cli, installed):
    job = (installed / "python", "-m", "skyjoin.jobs.xmatch", "-r", "local", "--workers", "1")
    assert rows_from(*job, *SKY[1:]) == expected_lines(cli, *SKY)


def test_the_join_job_is_inline_unless_told_otherwise(cli, installed):
    # Only a runner of mrjob takes this option.
    job = (installed / "python", "-m", "skyjoin.jobs.join", "--no-conf")
    assert rows_from(*job, *PLANE[1:]) == expected_lines(cli, *PLANE)
