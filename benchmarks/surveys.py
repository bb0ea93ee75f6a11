"""Mock catalogs for `associate`: a primary with large errors, and two deep ones with most of its rows."""

import sys
from pathlib import Path

import numpy as np
from astropy.table import Table

from benchmarks.inputs import SKYJOIN, Inputs

_ROWS_PER_DEG2 = 2000
_RADIUS_ARCSEC = 10
_NO_UPDATE_CHECK = "I_will_check_for_NWAY_updates_myself_thank_you"


def made(inputs: Inputs, primary_rows: int) -> list[Path]:
    """The other two have ten times as many rows."""
    rows = int(primary_rows * inputs.scale)

    def write(new: Path) -> None:
        rng, width_deg = np.random.default_rng(0), (rows / _ROWS_PER_DEG2) ** 0.5
        true = rng.uniform(-0.5, 0.5, (2, 12 * rows)) * width_deg + [[180], [0]]
        for number, (count, error_arcsec) in enumerate([(rows, 2.0), (10 * rows, 0.1), (10 * rows, 0.3)]):
            chosen = rng.permutation(12 * rows)[:count] if number else np.arange(rows)
            ra, dec = true[:, chosen] + rng.normal(0, error_arcsec / 3600, (2, count))
            columns = {"ID": np.arange(count), "RA": ra, "DEC": dec, "err": np.full(count, error_arcsec)}
            Table(columns, meta={"SKYAREA": width_deg**2, "EXTNAME": f"C{number}"}).write(
                new / f"{number}.fits"
            )
        (new / _NO_UPDATE_CHECK).touch()

    return sorted(inputs.made(f"surveys-{rows}", write).glob("?.fits"))


def by_skyjoin(files: list[Path]) -> list[object]:
    return [SKYJOIN, "associate", *files, "--radius", _RADIUS_ARCSEC, "--err", "err:arcsec", "-q", "-o"]


def by_nway(files: list[Path]) -> list[object]:
    """In the inputs' folder, where a file tells it not to look for a newer version of itself."""
    nway, catalogs = (
        Path(sys.executable).with_name("nway.py"),
        [word for path in files for word in (path, ":err")],
    )
    quietly = ["sh", "-c", 'cd "$0" && exec "$@" 2>/dev/null', files[0].parent, sys.executable]
    return [*quietly, nway, *catalogs, "--radius", _RADIUS_ARCSEC, "--prior-completeness", "0.9:0.9", "--out"]
