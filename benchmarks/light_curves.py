"""Time-ordered light curves of 500,000 objects from 20M detections, beside LSDB's `crossmatch_nested`."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.comparisons import HERE, Command, Comparison
from benchmarks.inputs import SKYJOIN, Inputs

_OBJECTS, _FILES, _DETECTIONS_PER_OBJECT = 500_000, 20, 40
_ERROR_DEG = 0.1 / 3600
_NEST = "nest(mjd_2, mag_2, band_2 order by mjd_2) as lc"


def _write_survey(folder: Path, count: int) -> None:
    """Objects in 1,500 deg², and files of their detections in no order. Also both as stored tables."""
    rng = np.random.default_rng(0)
    ra, dec, mag = rng.uniform(100, 150, count), rng.uniform(-15, 15, count), rng.uniform(15, 22, count)
    objects = pa.table({"id": np.arange(count), "ra": ra, "dec": dec})
    pyarrow.parquet.write_table(objects, folder / "objects.parquet")
    (folder / "detections").mkdir()
    rows = count * _DETECTIONS_PER_OBJECT // _FILES
    for number in range(_FILES):
        seen = rng.integers(0, count, rows)
        columns = {
            "ra": rng.normal(ra[seen], _ERROR_DEG),
            "dec": rng.normal(dec[seen], _ERROR_DEG),
            "mjd": rng.uniform(60_000, 61_000, rows),
            "mag": rng.normal(mag[seen], 0.05).astype(np.float32),
            "band": pa.array(list("ugrizy")).take(rng.integers(0, 6, rows)),
        }
        pyarrow.parquet.write_table(pa.table(columns), folder / f"detections/{number:02}.parquet")
    for table, name in (("objects", "objects.parquet"), ("detections", "detections")):
        subprocess.run([SKYJOIN, "import", table, folder / name, "--db", folder / "db", "-q"], check=True)


def all_of(inputs: Inputs) -> Iterator[Comparison]:
    """LSDB reads HATS catalogs in both. skyjoin reads the same ones, or the files that they were made of."""

    def survey() -> Path:
        count = int(_OBJECTS * inputs.scale)
        return inputs.made(f"light-curves-{count}", lambda new: _write_survey(new, count))

    def beside_lsdb(*sides: object) -> tuple[Command, Command]:
        ours = [SKYJOIN, "xmatch", *sides, "--radius", "1arcsec", "--aggregate", _NEST, "-q", "-o"]
        return ours, [sys.executable, HERE / "light_curves_lsdb.py", survey() / "db"]

    def stored() -> tuple[Command, Command]:
        return beside_lsdb("db:objects", "db:detections", "--db", survey() / "db")

    def files() -> tuple[Command, Command]:
        return beside_lsdb(survey() / "objects.parquet", survey() / "detections")

    for name, commands in (("light-curves", stored), ("light-curves-files", files)):
        yield Comparison(name, "LSDB", 3, commands, suffixes=(".parquet", ".parquet"), is_slow=True)
