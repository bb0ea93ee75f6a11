import gc

import pytest

from skyjoin.cli import main

# As on the command line. Collecting the tests makes millions of objects, and little garbage.
gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def table_for_examples(request):
    """The docstrings of the query API read the table that the first of them tells the user to import."""
    if request.node.name.startswith("skyjoin.db"):
        folder, patch = request.getfixturevalue("tmp_path"), request.getfixturevalue("monkeypatch")
        patch.setenv("SKYJOIN_DB", str(folder))
        assert (
            main.run(["import", "stars", str(request.config.rootpath / "sampledata/optical.csv"), "-q"]) == 0
        )
