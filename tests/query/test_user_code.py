import importlib
import subprocess
import sys

import pytest

from skyjoin.io import package_digests
from skyjoin.query.user_code import digest_of

KERNELS = """
import functools
import numpy as np
import my_limits
from my_rules import Rule

@functools.cache
def scale():
    return 2

def kernel(blocks):
    import json
    for block in blocks:
        if block.kind in {"star", "galaxy"}:
            yield np.sum(Rule().keeps(block) < my_limits.FAINTEST) * scale() + 10
"""
FILES = {
    "my_kernels": KERNELS,
    "my_limits": "FAINTEST = 20",
    "my_rules": "class Rule:\n    def keeps(self, block):\n        return block.mag + 1",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes the modules, with some changed, and imports the kernel afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in FILES:
            sys.modules.pop(name, None)

    def loaded(**changed):
        for name, text in changed.items():
            (tmp_path / f"{name}.py").write_text(text)
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("my_kernels").kernel

    loaded(**FILES)
    yield loaded
    forget()


def test_the_same_code_has_the_same_digest_in_another_process(load, tmp_path):
    program = "import my_kernels, skyjoin.query.user_code as code; print(code.digest_of(my_kernels.kernel))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.strip() == digest_of(load())


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [("my_kernels", "10", "11"), ("my_kernels", "2", "3"), ("my_limits", "20", "21"), ("my_rules", "1", "2")],
)
def test_an_edit_to_any_code_that_a_kernel_reaches_changes_the_digest(load, module, old, new):
    before = digest_of(load())
    assert digest_of(load(**{module: FILES[module].replace(old, new)})) != before


def test_a_global_that_is_set_at_run_time_changes_the_digest(load):
    kernel = load()
    before = digest_of(kernel)
    sys.modules["my_limits"].FAINTEST = 19
    assert digest_of(kernel) != before


@pytest.mark.parametrize("statement", ["import my_limits", "__import__('my_limits')"])
def test_code_that_loads_more_of_the_users_code_is_never_taken_for_the_same(load, statement):
    kernel = load(my_kernels=KERNELS.replace("import json", statement))
    assert digest_of(kernel) != digest_of(kernel)


def test_a_package_is_known_by_its_files(load):
    before = package_digests.of_packages(["my_limits"])
    assert package_digests.of_packages(["my_limits"]) == before
    load(my_limits="FAINTEST = 20.5")
    assert package_digests.of_packages(["my_limits"]) != before


@pytest.mark.slow
def test_a_work_folder_gives_an_edited_kernel_s_results(db, load, tmp_path):
    for factor in (1, 20):
        kernel = load(my_kernels=f"def kernel(blocks):\n    for block in blocks:\n        yield {factor}")
        assert set(db.query("ra FROM sdss").execute([kernel], work_dir=tmp_path / "work")) == {factor}
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "work").iterdir() if path.is_dir()} == {0o700}
