"""Which plan is chosen, and what it spares the shuffle."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from skyjoin.engine.shuffle import spill


@pytest.fixture
def catalog(cli):
    def write(name, ra, dec, **others):
        pa.csv.write_csv(pa.table({"ra": ra, "dec": dec} | others), name)
        return name

    return write


@pytest.fixture
def all_sky(catalog):
    rng = np.random.default_rng(0)
    return catalog("large.csv", rng.uniform(0, 360, 20_000), np.sort(rng.uniform(-80, 80, 20_000)))


def rows_shuffled():
    paths = [str(path) for path in Path("work").glob("run-*/*.spill")]
    indexes = ((path, spill.index_of(Path(path))) for path in paths)
    return sum(
        len(batch)
        for path, index in indexes
        for batch in spill.Spilled([path], index[index["step"] == b"join"])
    )


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ([], "broadcast"),
        (["--find", "nearest", "--how", "left"], "broadcast"),
        (["--find", "nearest-right"], "broadcast → dedup"),
        (["--how", "right"], "broadcast → unmatched"),
        (["--tile-rows", 1000], "tile → join → dedup"),
    ],
)
def test_explain_names_the_steps_and_runs_nothing(cli, catalog, all_sky, options, steps):
    done = cli(
        "xmatch",
        all_sky,
        catalog("small.csv", [1], [1]),
        "--radius",
        1,
        "--explain",
        "-o",
        "out.tsv",
        *options,
    )
    assert f"steps  {steps}\n" in done.out and "why " in done.out
    assert ("map-only" in done.out) == (steps == "broadcast")
    assert not Path("out.tsv").exists()


@pytest.mark.parametrize(("how", "pruned"), [("inner", True), ("left", False)])
def test_rows_out_of_the_other_sides_reach_are_not_shuffled(cli, catalog, all_sky, how, pruned):
    patch = catalog("small.csv", np.linspace(10, 11, 50), np.full(50, 20))
    assert cli(
        "xmatch", all_sky, patch, "--radius", "1deg", "--tile-rows", 1000, "--how", how, "--work-dir", "work"
    ).rows
    assert rows_shuffled() < 1000 if pruned else rows_shuffled() >= 20_000


def test_one_huge_error_does_not_widen_every_margin(cli, catalog):
    rng = np.random.default_rng(1)
    errors = np.append(np.full(19_999, 0.1), 1e5)
    stars = catalog("a.csv", rng.uniform(0, 360, 20_000), rng.uniform(-80, 80, 20_000), e=errors)
    assert cli("xmatch", stars, "--err", "e:arcsec", "--tile-rows", 2000, "--work-dir", "work").rows
    assert 40_000 <= rows_shuffled() < 40_200


def test_tiles_are_even_on_a_sorted_clustered_file(cli, catalog):
    rng = np.random.default_rng(2)
    dec = np.sort(np.concatenate([rng.uniform(-80, 80, 50_000), rng.normal(30, 0.2, 50_000)]))
    stars = catalog(
        "a.csv", np.where(abs(dec - 30) < 1, rng.normal(50, 0.2, 100_000), rng.uniform(0, 360, 100_000)), dec
    )
    assert cli("xmatch", stars, "--radius", "0.01", "--tile-rows", 10_000, "--work-dir", "work").code == 0
    frames = np.concatenate([spill.index_of(path) for path in Path("work").glob("run-*/tile-*.spill")])
    frames = frames[frames["step"] == b"join"]
    loads = np.bincount(frames["key"], frames["bytes"])
    assert len(loads) >= 15 and loads.max() < 2 * loads.mean()


def test_a_pile_up_is_cut_into_chunks(cli, catalog):
    pile = catalog("a.csv", np.full(4000, 10), np.zeros(4000))
    assert re.search(
        r"in 8 × 8 chunks", cli("xmatch", pile, "--radius", 1, "--tile-rows", 1000, "--explain").out
    )
