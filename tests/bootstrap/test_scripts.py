import os
import re
import runpy
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support import staging
from tests.support.real_data import REPOSITORY

ELF_AARCH64 = 183


def write_wheel(folder, name, version, tag, requires=""):
    path = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"
        )
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


@pytest.fixture(scope="module")
def staged(s3, tmp_path_factory):
    """A copy of what staging put in S3."""
    folder = tmp_path_factory.mktemp("staged code")
    s3.create_bucket(Bucket="staged")
    staging.stage("s3://staged/")
    for entry in s3.list_objects_v2(Bucket="staged")["Contents"]:
        (folder / entry["Key"]).parent.mkdir(exist_ok=True)
        s3.download_file("staged", entry["Key"], str(folder / entry["Key"]))
    return folder


@pytest.fixture
def node(tmp_path):
    """A node's variables. It has all the dependencies of this environment but one, cloudpickle."""
    (present := tmp_path / "present").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in entry.name for name in ("skyjoin", "cloudpickle")):
            (present / entry.name).symlink_to(entry)
    settings = {"SKYJOIN_PREFIX": str(tmp_path / "opt"), "SKYJOIN_PYTHON": sys.executable}
    return os.environ | staging.OFFLINE | settings | {"PYTHONPATH": str(present), "PIP_NO_COMPILE": "0"}


def test_the_scripts_pass_shellcheck():
    scripts = [*REPOSITORY.glob("bootstrap/*.sh"), *REPOSITORY.glob("minicluster/bin/*")]
    subprocess.run(["shellcheck", *scripts], check=True)


@pytest.mark.parametrize("script", ["full.sh", "light.sh"])
@pytest.mark.slow
def test_a_script_installs_the_staged_build_and_what_it_lacks(script, staged, node, tmp_path):
    wheel = write_wheel(tmp_path, "cloudpickle", "99", "py3-none-any")
    if script == "full.sh":
        # Putting pip in the new environment takes seconds, and once is enough. It is on PYTHONPATH too.
        (python := tmp_path / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@" --without-pip\n')
        python.chmod(0o755)
        node |= {"PIP_FIND_LINKS": str(tmp_path), "SKYJOIN_PYTHON": str(python)}
    else:
        with tarfile.open(staged / "dependencies.tar", "w") as tar:
            tar.add(wheel, wheel.name)
    subprocess.run(["bash", staged / "bootstrap" / script, staged], env=node, cwd=tmp_path, check=True)
    assert list(tmp_path.glob("opt/lib/*/site-packages/cloudpickle-99.dist-info"))
    hgtiler = [tmp_path / "opt/bin/hgtiler", "-w0", "-s0", "-e1", "-n1", "-x1", "-y1", "-u1", "-g2"]
    tiled = subprocess.check_output(hgtiler, input=b"a\tPOINT (0 0)", env=node, cwd=tmp_path)
    assert tiled == b"0-0-1-1\ta\ta\tPOINT (0 0)\n"


def test_a_script_stops_before_any_change_if_nothing_is_staged(node, tmp_path):
    done = subprocess.run(
        ["bash", REPOSITORY / "bootstrap/light.sh", tmp_path], env=node, capture_output=True
    )
    assert done.returncode != 0
    assert b"project.tar" in done.stderr
    assert not (tmp_path / "opt").exists()


@pytest.mark.slow
def test_the_kernels_are_built_for_arm_nodes(tmp_path):
    staging.stage(tmp_path, "--arch", "aarch64")
    with tarfile.open(tmp_path / "project.tar") as tar:
        [name] = tar.getnames()
        wheel = zipfile.ZipFile(tar.extractfile(name))
        kernels = [wheel.read(path) for path in wheel.namelist() if path.endswith(".abi3.so")]
    assert name.endswith("-cp311-abi3-manylinux_2_28_aarch64.whl")
    assert {kernel[18] for kernel in kernels} == {ELF_AARCH64}
    assert max(map(int, re.findall(rb"GLIBC_2\.(\d+)", b"".join(kernels)))) <= 28
    assert not any(b"libstdc++.so" in kernel for kernel in kernels)


@pytest.mark.slow
def test_staged_launchers_run_on_the_bootstraps_python(staged):
    assert (staged / "tiler/hgtiler").read_text().startswith("#!/opt/skyjoin/bin/python\n")


def test_dependencies_are_chosen_for_the_node_and_not_for_this_machine(tmp_path, monkeypatch):
    project = write_wheel(tmp_path, "project", "1", "py3-none-any", "Requires-Dist: native\n")
    fits = write_wheel(tmp_path, "native", "1", "py3-none-manylinux_2_28_aarch64")
    write_wheel(tmp_path, "native", "2", "py3-none-manylinux_2_39_aarch64")
    write_wheel(tmp_path, "native", "3", "py3-none-manylinux_2_28_x86_64")
    for name, value in (staging.OFFLINE | {"PIP_FIND_LINKS": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    download = runpy.run_path(str(REPOSITORY / "bootstrap/stage.py"))["download_dependencies"]
    assert os.listdir(download(project, "aarch64", tmp_path / "out")) == [fits.name]
