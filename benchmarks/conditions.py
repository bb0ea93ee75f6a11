"""Matches with a key or a time window, which must cost little more than those without."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import shapely

from benchmarks import workloads
from benchmarks.comparisons import HERE, Command, Comparison
from benchmarks.inputs import SIDES, SKYJOIN, Inputs, write_tsv

_SLIDES_ACROSS_AND_DOWN = np.array([40, 25])
_EPOCHS, _VISITS_A_NIGHT = 2000, 2


def _changed(inputs: Inputs, name: str, label: str, change: Callable[[pa.Table], pa.Table]) -> list[Path]:
    """Both sides of a standard workload, after a change."""
    original = inputs.standard(name)

    def write(new: Path) -> None:
        for side in SIDES:
            table = pyarrow.csv.read_csv(
                original / side, parse_options=pyarrow.csv.ParseOptions(delimiter="\t")
            )
            write_tsv(change(table), new / side)

    return _sides(inputs.made(f"{original.name}-{label}", write))


def _sides(folder: Path) -> list[Path]:
    return [folder / side for side in SIDES]


def _slides(inputs: Inputs) -> list[Path]:
    """`nuclei`, cut into 1,000 named slides that are all moved to the origin."""
    slide_size = 60_000 * inputs.scale**0.5 / _SLIDES_ACROSS_AND_DOWN

    def cut(table: pa.Table) -> pa.Table:
        shapes = shapely.from_wkt(table["geometry"].to_numpy())
        places = (shapely.bounds(shapes)[:, :2] // slide_size).clip(0, _SLIDES_ACROSS_AND_DOWN - 1)
        vertices, owners = shapely.get_coordinates(shapes, return_index=True)
        moved = shapely.set_coordinates(shapes, vertices - (places * slide_size)[owners])
        numbers = (places[:, 0] * _SLIDES_ACROSS_AND_DOWN[1] + places[:, 1]).astype(int)
        table = table.set_column(2, "geometry", [shapely.to_wkt(moved, rounding_precision=2)])
        return table.append_column("slide", [np.char.add("slide-", numbers.astype(str))])

    return _changed(inputs, "nuclei", "slides", cut)


def _detections(inputs: Inputs) -> Path:
    """2,500 stars with 2,000 epochs each, two to a night, in random order."""

    def write(new: Path) -> None:
        rng, stars = np.random.default_rng(0), max(int(2500 * inputs.scale), 1)
        star, epoch = np.divmod(rng.permutation(stars * _EPOCHS), _EPOCHS)
        rows = len(star)
        scatter = rng.normal(scale=np.radians(0.1 / 3600), size=(rows, 3))
        x, y, z = (workloads.sky_positions(rng, stars)[star] + scatter).T
        columns = {
            "id": 4_000_000_000_000_000_001 + np.arange(rows),
            "ra": np.round(np.degrees(np.arctan2(y, x)) % 360, 8),
            "dec": np.round(np.degrees(np.arctan2(z, np.hypot(x, y))), 8),
            "mag": np.round(rng.normal(20, 1.5, rows), 3),
            "mjd": np.round(59_000 + epoch // _VISITS_A_NIGHT + rng.uniform(0.1, 0.4, rows), 5),
        }
        write_tsv(pa.table(columns), new / "detections.tsv")

    return inputs.made(f"detections-{inputs.scale:g}", write) / "detections.tsv"


def _sky_with_keys(inputs: Inputs) -> list[Path]:
    """`sky`, with a key of 100 values."""
    rng = np.random.default_rng(0)
    return _changed(
        inputs, "sky", "key", lambda table: table.append_column("key", [rng.integers(100, size=len(table))])
    )


def _sky_with_awkward_keys(inputs: Inputs) -> list[Path]:
    """`sky`, with a key that has one value in 99.9% of the rows, and a key with a value for each row."""
    rng = np.random.default_rng(0)

    def keyed(table: pa.Table) -> pa.Table:
        rows = len(table)
        lopsided = np.where(rng.random(rows) < 0.999, 0, rng.integers(1000, size=rows))
        return table.append_column("lopsided", [lopsided]).append_column("serial", [rng.permutation(rows)])

    return _changed(inputs, "sky", "awkward-keys", keyed)


def _run(command: str, *words: object) -> Command:
    return [SKYJOIN, command, *words, "-q", "-o"]


def comparisons_of(inputs: Inputs) -> Iterator[Comparison]:
    def slides() -> tuple[Command, Command]:
        columns = ["--columns", "id_1,score_1,id_2,score_2"]
        whole = _sides(inputs.standard("nuclei"))
        return _run("join", *_slides(inputs), "--on", "slide", *columns), _run("join", *whole, *columns)

    def nights() -> tuple[Command, Command]:
        window = ["--match-if", "abs(mjd_1 - mjd_2) < 0.5"]
        sky = _run("xmatch", *_sides(inputs.standard("sky")), "--radius", "1arcsec")
        return _run("xmatch", _detections(inputs), "--radius", "1arcsec", *window), sky

    def nearest() -> tuple[Command, Command]:
        sides = _sky_with_keys(inputs)
        peer = [sys.executable, HERE / "peers.py", "kdtree_for_each_key", *sides]
        return _run("xmatch", *sides, "--on", "key", "--find", "nearest"), peer

    yield Comparison("nuclei-slides", "skyjoin, nuclei", 1 / 1.5, slides, same_result=False)
    yield Comparison("same-night", "skyjoin, sky", 1 / 2, nights, same_result=False)
    yield Comparison("nearest-of-key", "kdtree", 3, nearest)


def memory_cases(inputs: Inputs) -> Iterator[tuple[str, list[object]]]:
    """As `memory.cases` gives them."""
    for name, key in (("one key in nearly all rows", "lopsided"), ("as many keys as rows", "serial")):
        yield (
            name,
            [*_run("xmatch", *_sky_with_awkward_keys(inputs), "--on", key, "--find", "nearest"), "out.tsv"],
        )
