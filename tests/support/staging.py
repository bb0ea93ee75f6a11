"""This checkout as `bootstrap/stage.py` stages it, with no package index in reach."""

import os
import shlex
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tests.support.real_data import REPOSITORY

# pip reads this variable's value backwards: 0 turns the isolation off.
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": "",
    "PIP_NO_BUILD_ISOLATION": "0",
    "PIP_CONFIG_FILE": os.devnull,
}
_UNOPTIMISED = """#!/bin/sh
case " $* " in *" -c "*) exec {zig} "$@" -O0 -fno-sanitize=all; esac
exec {zig} "$@"
"""


def stage(destination, *flags):
    """With unoptimised kernels, which compile sooner. The cluster has optimised ones for this machine."""
    command = [
        sys.executable,
        REPOSITORY / "bootstrap" / "stage.py",
        destination,
        "--no-dependencies",
        *flags,
    ]
    with tempfile.TemporaryDirectory() as folder:
        (package := Path(folder, "ziglang")).mkdir()
        (package / "__init__.py").touch()
        zig = shlex.quote(str(Path(find_spec("ziglang").origin).with_name("zig")))
        (package / "zig").write_text(_UNOPTIMISED.format(zig=zig))
        (package / "zig").chmod(0o755)
        subprocess.run(command, env=os.environ | OFFLINE | {"PYTHONPATH": folder}, check=True)
