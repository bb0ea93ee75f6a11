"""Running the `console` and `python` blocks of a page of docs."""

import doctest
import re
import subprocess
from pathlib import Path

from tests.support.real_data import REPOSITORY

BLOCK = re.compile(r"^```(console|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def assert_run_as_shown(page):
    """Run the page's blocks in order, in the working folder, which is empty."""
    Path("sampledata").symlink_to(REPOSITORY / "sampledata")
    names = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text()):
        if language == "console":
            for command, shown in COMMAND.findall(text):
                done = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
                assert done.returncode == 0, done.stderr
                assert doctest.OutputChecker().check_output(shown, done.stdout, LOOSELY), (
                    f"{command}\n{done.stdout}"
                )
        elif ">>>" in text:
            example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            assert doctest.DocTestRunner(optionflags=LOOSELY).run(example, clear_globs=False).failed == 0
            names = example.globs
        else:
            exec(text, names)
