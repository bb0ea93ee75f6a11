import os

import numpy as np
import pytest

from skyjoin.engine.budget import Budget

FIRST_SEED = int(os.environ.get("SKYJOIN_TEST_SEED", 0))


@pytest.fixture
def rng(request):
    return np.random.default_rng([FIRST_SEED, *request.node.name.encode()])


@pytest.fixture(params=["broadcast", "tiles", "cramped", pytest.param("inline", marks=pytest.mark.slow)])
def tuning(request, rng, monkeypatch):
    """Options that must never change the rows. `cramped` tasks hold only some dozens of rows."""
    if request.param == "cramped":
        monkeypatch.setattr(Budget, "of", lambda *args, **options: Budget(1, 6000))
    if request.param == "tiles":
        request.getfixturevalue("spilling")
    tile_rows = {"broadcast": None, "cramped": 1000}.get(request.param, rng.choice([20, 40]))
    runner = "inline" if request.param == "inline" else "embedded"
    return {
        "tile_rows": tile_rows,
        "runner": runner,
        "index": rng.choice(["auto", "auto", "rtree", "strtree"]),
    }
