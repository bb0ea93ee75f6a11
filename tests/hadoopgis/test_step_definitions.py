"""The definitions in `emr_configs/steps/`, with local files in place of S3 and a sort in place of Hadoop."""

import os
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support import step_definitions
from tests.support.real_data import REPOSITORY

NAMES = sorted(path.stem for path in step_definitions.FOLDER.iterdir())


def run_step(arguments, bucket):
    options = defaultdict(list)
    for flag, value in zip(arguments[::2], arguments[1::2], strict=True):
        options[flag].append(value.replace("s3://bucket", str(bucket)))
    (task := bucket / f"task-{Path(options['-output'][0]).name}").mkdir()
    for file in options["-files"][0].split(","):
        source, _, alias = file.partition("#")
        (task / (alias or Path(source).name)).symlink_to(Path(source).resolve(strict=True))

    def run(command, lines, **variables):
        name, *words = shlex.split(command)
        return subprocess.check_output(
            [task / name, *words], input=lines, cwd=task, env=os.environ | variables
        )

    inputs = [path / "part-00000" if path.is_dir() else path for path in map(Path, options["-input"])]
    lines = b"".join(
        run(*options["-mapper"], path.read_bytes(), mapreduce_map_input_file=str(path)) for path in inputs
    )
    if options["-reducer"]:
        lines = run(*options["-reducer"], b"".join(sorted(lines.splitlines(keepends=True))))
    (output := Path(*options["-output"])).mkdir(parents=True)
    (output / "part-00000").write_bytes(lines)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_definition_equals_brute_force(tmp_path, name):
    (tmp_path / "skyjoin").symlink_to(REPOSITORY)
    for arguments in step_definitions.arguments_of(name, "bucket"):
        run_step(arguments, tmp_path)
    lines = (tmp_path / f"results/{name}/pairs/part-00000").read_bytes().splitlines()
    step_definitions.assert_right(name, lines)
