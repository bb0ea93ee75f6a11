import re
import shlex

import pytest

from joiner import geographies, plane
from skyjoin.cli.help import EXAMPLES
from skyjoin.cli.main import skyjoin
from skyjoin.settings import options_of
from tests.support.runs import SAMPLES


@pytest.mark.slow
def test_every_command_s_help_has_an_example_that_runs(cli, tmp_path):
    for path in SAMPLES.glob("*.?sv"):
        (tmp_path / path.name).symlink_to(path)
    assert cli("import", "infrared", "infrared.csv", "--db", "sky").code == 0
    assert set(EXAMPLES) == set(skyjoin.list_commands(None))
    for name in EXAMPLES:
        shown = cli(name, *["xmatch"] * (name == "emr-steps"), "-h").out
        assert "\nRunning:\n" in shown and shown.count("Example:") == 1
        if name not in ("emr-steps", "rerun"):
            done = cli(*shlex.split(shown.splitlines()[-1])[1:])
            assert done.code == 0, done.err


@pytest.mark.parametrize(
    ("command", "known"), [("join", plane.PREDICATE_NAMES), ("xmatch", geographies.PREDICATES)]
)
def test_help_lists_the_command_s_predicates(command, known):
    listed = set(re.findall(r"\w+", dict(options_of(command))["predicate"].help))
    # st_adjacent is libhadoopgis's name for intersects.
    assert {name.removeprefix("st_") for name in known} - listed <= {"adjacent"}
