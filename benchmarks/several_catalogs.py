"""One list of targets against four catalogs, in one run and in a chain of four."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.comparisons import Command, Comparison
from benchmarks.inputs import SKYJOIN, Inputs

_TARGETS, _CATALOG_ROWS, _CATALOGS = 500_000, 5_000_000, "abcd"
_ERROR_DEG = 0.2 / 3600
_OPTIONS = ("--radius", "1arcsec", "--find", "nearest", "--how", "left", "-q")


def _write_catalogs(folder: Path, scale: float) -> None:
    """In 1,500 deg², and in no order. Each catalog has about two thirds of the targets."""
    rng = np.random.default_rng(0)

    def places(count: int) -> np.ndarray:
        return np.stack([rng.uniform(100, 150, count), rng.uniform(-15, 15, count)])

    def write(name: str, positions: np.ndarray) -> None:
        ra, dec = rng.permutation(positions, axis=1)
        columns = {"id": np.arange(len(ra)), "ra": ra, "dec": dec, "mag": rng.uniform(15, 22, len(ra))}
        pyarrow.parquet.write_table(pa.table(columns), folder / f"{name}.parquet")

    targets = places(int(_TARGETS * scale))
    write("targets", targets)
    for name in _CATALOGS:
        seen = rng.normal(targets[:, rng.random(targets.shape[1]) < 2 / 3], _ERROR_DEG)
        write(name, np.hstack([seen, places(int(_CATALOG_ROWS * scale) - seen.shape[1])]))


def all_of(inputs: Inputs) -> Iterator[Comparison]:
    def commands() -> tuple[Command, Command]:
        folder = inputs.made(
            f"four-catalogs-{inputs.scale:g}", lambda new: _write_catalogs(new, inputs.scale)
        )
        paths = [folder / f"{name}.parquet" for name in ("targets", *_CATALOGS)]
        suffixes = "".join(f",_{name}" for name in _CATALOGS)
        together = [SKYJOIN, "xmatch", *paths, *_OPTIONS, "--suffixes", suffixes, "-o"]
        return together, [sys.executable, "-m", __name__, *paths]

    yield Comparison("four-catalogs", "skyjoin, four runs", 1, commands, suffixes=(".parquet", ".parquet"))


def _chain(targets: str, *catalogs_and_output: str) -> None:
    """Match each result with the next catalog."""
    *catalogs, output = catalogs_and_output
    with tempfile.TemporaryDirectory() as folder:
        for name, catalog in zip(_CATALOGS, catalogs, strict=True):
            result = output if catalog == catalogs[-1] else f"{folder}/{name}.parquet"
            words = ["xmatch", targets, catalog, *_OPTIONS, "--suffixes", f",_{name}", "-o", result]
            subprocess.run([SKYJOIN, *words], check=True)
            targets = result


if __name__ == "__main__":
    _chain(*sys.argv[1:])
