"""Inputs on which a plain algorithm is quadratic, each at two sizes. Times should grow as inputs do."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import shapely

from benchmarks.inputs import SKYJOIN, Inputs, write_tsv
from benchmarks.measuring import measure

Tables = dict[str, pa.Table]
_GROWTH = 4
_ROWS_IN_GROUP = 1000


def _coasts(rng: np.random.Generator, size: float) -> Tables:
    turn = np.linspace(0, 2 * np.pi, int(200_000 * size), endpoint=False)
    ring = np.column_stack([np.cos(turn), np.sin(turn)]) * (20 + np.sin(999 * turn))[:, None]
    shapes = shapely.polygons(ring + np.array([[25, 25], [25, 75], [75, 25], [75, 75]])[:, None])
    return {"points": _points(rng, 20_000 * size), "shapes": _shapes(shapes)}


def _diagonals(rng: np.random.Generator, size: float) -> Tables:
    ends = rng.uniform(0, 20, (int(1000 * size), 2, 2)) + np.array([[0], [80]])
    return {"points": _points(rng, 200_000 * size), "shapes": _shapes(shapely.linestrings(ends))}


def _parallels(rng: np.random.Generator, size: float) -> Tables:
    """The lines of the two sides take turns, and none meet."""
    x = np.linspace(0, 10, 2 * int(25_000 * size))
    ends = np.stack([x, 0 * x, x + 100, 0 * x + 70], axis=1).reshape(-1, 2, 2)
    lines = shapely.linestrings(ends)
    return {"shapes": _shapes(rng.permutation(lines[::2])), "others": _shapes(rng.permutation(lines[1::2]))}


def _arcs(rng: np.random.Generator, size: float) -> Tables:
    ra, dec = rng.uniform([[0], [-20]], [[40], [20]], (2, int(10_000 * size)))
    starts = rng.uniform([-5, -20], [5, 20], (len(ra), 2))
    arcs = shapely.linestrings(np.stack([starts, starts * [1, -0.2] + [40, 0]], axis=1))
    return {"points": pa.table({"id": np.arange(len(ra)), "ra": ra, "dec": dec}), "others": _shapes(arcs)}


def _boxes_on_coast(rng: np.random.Generator, size: float) -> Tables:
    """Half of the boxes lie across the polygon's outline."""
    turn = np.linspace(0, 2 * np.pi, int(160_000 * size), endpoint=False)
    ring = np.column_stack([np.cos(turn), np.sin(turn)]) * (20 + np.sin(99 * turn))[:, None]
    middles = rng.choice(ring, int(4000 * size))
    middles[::2] *= rng.random((len(middles[::2]), 1))
    half = 0.02 / size
    boxes = shapely.box(*(middles - half).T, *(middles + half).T)
    return {"shapes": _shapes(boxes), "others": _shapes(shapely.polygons([ring]))}


def _one_position(rng: np.random.Generator, size: float) -> Tables:
    def pile() -> pa.Table:
        errors = rng.uniform(0.1, 1, int(25_000 * size)).round(3)
        ra, dec = np.full((2, len(errors)), 10.0)
        return pa.table({"id": np.arange(len(errors)), "ra": ra, "dec": dec, "error": errors})

    return {"points": pile(), "others": pile()}


def _crowd(rng: np.random.Generator, size: float) -> Tables:
    ra, dec = 10 + rng.uniform(0, 0.36 / 3600, (2, int(20_000 * size)))
    return {"points": pa.table({"ra": ra, "dec": dec})}


def _two_fields(rng: np.random.Generator, size: float) -> Tables:
    return {"points": _points(rng, 1_000_000 * size), "shapes": _points(rng, 4000 * size)}


def _two_skies(rng: np.random.Generator, size: float) -> Tables:
    def sky() -> pa.Table:
        ra, height = rng.uniform([[0], [-1]], [[360], [1]], (2, int(500_000 * size)))
        return pa.table({"id": np.arange(len(ra)), "ra": ra, "dec": np.degrees(np.arcsin(height))})

    return {"points": sky(), "others": sky()}


def _small_row_groups(rng: np.random.Generator, size: float) -> Tables:
    return {"points.parquet": _points(rng, 200_000 * size), "shapes.parquet": _points(rng, 50_000 * size)}


def _sexagesimal(rng: np.random.Generator, size: float) -> Tables:
    def angles(most: int) -> np.ndarray:
        whole, minutes, seconds = rng.integers(10, [[most], [60], [60]], (3, int(500_000 * size))).astype(str)
        return whole + ":" + minutes + ":" + seconds + ".5"

    return {"points": pa.table({"ra": angles(24), "dec": angles(90)})}


def _catalog(columns: int) -> Callable[[np.random.Generator, float], Tables]:
    def made(rng: np.random.Generator, size: float) -> Tables:
        rows = int(50_000_000 * size / columns)
        values = {f"band{n}": rng.normal(20, 2, rows).round(3) for n in range(columns - 2)}
        position = {"ra": rng.uniform(0, 360, rows).round(4), "dec": rng.uniform(-90, 90, rows).round(4)}
        return {"points": pa.table(position | values)}

    return made


def _points(rng: np.random.Generator, rows: float) -> pa.Table:
    x, y = rng.uniform(0, 100, (2, int(rows)))
    return pa.table({"id": np.arange(len(x)), "x": x, "y": y})


def _shapes(shapes: np.ndarray) -> pa.Table:
    return pa.table({"id": np.arange(len(shapes)), "geometry": shapely.to_wkt(shapes)})


_JOIN = "join {points} {shapes} --columns id_1,id_2,distance -o {out}.tsv"
_XMATCH = "xmatch {points} {others} --columns id_1,id_2 -o {out}.tsv"
_CASES = {
    "20,000 points near 4 polygons of 200,000 vertices": ("coasts", _coasts, f"{_JOIN} --distance 1"),
    "200,000 points near 1,000 diagonal lines": ("diagonals", _diagonals, f"{_JOIN} --distance 0.001"),
    "25,000 parallel diagonal lines on each side": (
        "parallels",
        _parallels,
        "join {shapes} {others} -o {out}.tsv",
    ),
    "10,000 points near as many arcs of 40°": ("arcs", _arcs, f"{_XMATCH} --radius 1mas"),
    "the overlap of 4,000 boxes with a polygon of 160,000 vertices": (
        "boxes-on-coast",
        _boxes_on_coast,
        "join {shapes} {others} --measures overlap --columns id_1,overlap -o {out}.tsv",
    ),
    "the unmatched of 25,000 × 25,000 rows at one position": (
        "one-position",
        _one_position,
        "xmatch {points} {others} --radius 1 --how left-only -o {out}.tsv",
    ),
    "the nearest within errors, of the same rows": (
        "one-position",
        _one_position,
        f"{_XMATCH} --err error:arcsec --find nearest",
    ),
    "a group of 20,000 positions in 0.36″": ("crowd", _crowd, "group {points} --radius 1 -o {out}.tsv"),
    "the 5 nearest of 4,000 to 1M points": ("fields", _two_fields, f"{_JOIN} --find nearest --neighbors 5"),
    "the 5 nearest within 180°, 500,000 × 500,000": (
        "skies",
        _two_skies,
        f"{_XMATCH} --radius 180deg --find nearest --neighbors 5",
    ),
    "200,000 points in row groups of 1,000, near 50,000": (
        "groups",
        _small_row_groups,
        f"{_JOIN} --distance 0.01",
    ),
    "500,000 sexagesimal positions": ("clock", _sexagesimal, "xmatch {points} --radius 1 -o {out}.tsv"),
    "import of 100,000 rows × 500 columns": ("wide", _catalog(500), "import t {points} --db {out}"),
    "import of 5M rows × 10 columns": ("narrow", _catalog(10), "import t {points} --db {out}"),
}


def _timed(inputs: Inputs, label: str, make: Callable[..., Tables], command: str, size: float) -> str:
    def write(new: Path) -> None:
        for name, table in make(np.random.default_rng(0), size).items():
            if name.endswith(".parquet"):
                pyarrow.parquet.write_table(table, new / name, row_group_size=_ROWS_IN_GROUP)
            else:
                write_tsv(table, new / f"{name}.tsv")

    files = {path.stem: path for path in inputs.made(f"{label}-{size:g}", write).iterdir()}
    with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
        words = [
            files.get(word.strip("{}"), word.replace("{out}", f"{folder}/out")) for word in command.split()
        ]
        seconds, peak_bytes, _ = measure([SKYJOIN, *words, "-q"])
    return f"{seconds:.2f} s, {peak_bytes / 1e6:,.0f} MB"


def report(inputs: Inputs) -> None:
    click.echo(f"\n| Case | Takes | With {_GROWTH} times the input |\n|---|--:|--:|")
    for name, case in _CASES.items():
        times = (_timed(inputs, *case, inputs.scale * growth) for growth in (1, _GROWTH))
        click.echo(f"| {name} | {' | '.join(times)} |")
