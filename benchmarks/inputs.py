"""The inputs, each made once: the standard workloads, their variants, and what is derived from them."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
import shapely

REPOSITORY = Path(__file__).parents[1]
SKYJOIN = Path(sys.executable).with_name("skyjoin")
SIDES = ("left.tsv", "right.tsv")
_WIDE_COLUMNS = 50
_ROW_GROUP_ROWS = 122_880


class Inputs:
    def __init__(self, folder: Path, scale: float) -> None:
        self.folder, self.scale = folder, scale

    def standard(self, name: str, scale: float = 1) -> Path:
        scale *= self.scale
        command = [sys.executable, str(REPOSITORY / "benchmarks/workloads.py"), name, "--scale", str(scale)]
        return self.made(f"{name}-{scale:g}", lambda new: subprocess.run([*command, new], check=True))

    def sorted(self, name: str) -> Path:
        return self._variant(self.standard(name), "sorted", _by_position)

    def wide(self, name: str, scale: float = 1) -> Path:
        return self._variant(self.standard(name, scale), "wide", _widened)

    def parquet(self, name: str) -> Path:
        def write(new: Path) -> None:
            for side in SIDES:
                table = _read_tsv(self.standard(name) / side)
                pyarrow.parquet.write_table(table, new / Path(side).with_suffix(".parquet"))

        return self.made(f"{self.standard(name).name}-parquet", write)

    def geoparquet(self, name: str) -> Path:
        """A planar workload with its shapes as WKB."""

        def write(new: Path) -> None:
            for side in SIDES:
                table = _read_tsv(self.standard(name) / side)
                shapes = shapely.from_wkt(table["geometry"].to_numpy())
                _write_geoparquet(table.drop_columns("geometry"), shapes, new / side)

        return self.made(f"{self.standard(name).name}-geoparquet", write)

    def points_and_circles(self) -> Path:
        """1M points and 2,000 circles, with about one pair for each point, as GeoParquet."""

        def write(new: Path) -> None:
            rng = np.random.default_rng(0)
            points = shapely.points(rng.uniform(0, 100, (int(10**6 * self.scale), 2)))
            circles = shapely.buffer(shapely.points(rng.uniform(0, 100, (2000, 2))), 1.25, quad_segs=16)
            for side, shapes in zip(SIDES, (points, circles), strict=True):
                _write_geoparquet(pa.table({"id": np.arange(len(shapes))}), shapes, new / side)

        return self.made(f"circles-{self.scale:g}", write)

    def named(self, style: str) -> Path:
        """`sky` with a column of names: as `plain` TSV, or as CSV with quotes on its `text` or on `all`.

        The quoted names have commas, and a few have quotes and line breaks. `all` also ends lines with CRLF.
        """

        prefixes = ["NGC  ", "NGC x ", "NGC  "] if style == "plain" else ["NGC, ", 'NGC "x" ', "NGC\n "]

        def write(new: Path) -> None:
            for side in SIDES:
                table = _read_tsv(self.standard("sky") / side)
                numbers = np.arange(len(table))
                kinds = np.select([numbers % 100 == 1, numbers % 10_000 == 2], [1, 2])
                prefix = pa.array(prefixes).take(kinds)
                names = pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")
                table = table.add_column(1, "name", names)
                if style == "plain":
                    write_tsv(table, new / side)
                    continue
                options = pyarrow.csv.WriteOptions()
                if style == "all":
                    options = pyarrow.csv.WriteOptions(quoting_style="all_valid", eol="\r\n")
                pyarrow.csv.write_csv(table, new / Path(side).with_suffix(".csv"), options)

        return self.made(f"{self.standard('sky').name}-names-{style}", write)

    def on_sphere(self) -> Path:
        """`regions`, moved so that its coordinates are longitudes and latitudes."""

        def moved(table: pa.Table) -> pa.Table:
            shapes = shapely.transform(shapely.from_wkt(table["geometry"].to_numpy()), lambda xy: xy - 50)
            return table.set_column(2, "geometry", [shapely.to_wkt(shapes, rounding_precision=6)])

        return self._variant(self.standard("regions"), "sphere", moved)

    def with_one_outlier(self) -> Path:
        """`sky`, with an epoch, a size of 1″ and a motion. `big` and `fast` differ in one row."""

        def widened(table: pa.Table) -> pa.Table:
            table = table.append_column("year", [2000 + np.arange(len(table)) % 32])
            for name, usual, odd in (("size", 1, 1), ("big", 1, 7200), ("slow", 5, 5), ("fast", 5, 90_000)):
                table = table.append_column(name, [np.r_[odd, np.full(len(table) - 1, usual)]])
            return table

        return self._variant(self.standard("sky", 0.4), "outlier", widened)

    def rays(self) -> Path:
        """Points spread evenly over the unit square, as Parquet."""

        def write(new: Path) -> None:
            x, y = np.random.default_rng(0).random((2, int(10**7 * self.scale)))
            pyarrow.parquet.write_table(pa.table({"x": x, "y": y}), new / "rays.parquet")

        return self.made(f"rays-{self.scale:g}", write) / "rays.parquet"

    def stored(self) -> Path:
        """A database that holds the two sides of `sky`."""
        sky = self.standard("sky")

        def write(new: Path) -> None:
            for side in SIDES:
                subprocess.run(
                    [SKYJOIN, "import", Path(side).stem, sky / side, "--db", new, "-q"], check=True
                )

        return self.made(f"{sky.name}-stored", write)

    def _variant(self, original: Path, label: str, change: Callable[[pa.Table], pa.Table]) -> Path:
        def write(new: Path) -> None:
            for side in SIDES:
                write_tsv(change(_read_tsv(original / side)), new / side)

        return self.made(f"{original.name}-{label}", write)

    def made(self, name: str, write: Callable[[Path], object]) -> Path:
        finished, new = self.folder / name, self.folder / f"{name}.partial"
        if not finished.exists():
            shutil.rmtree(new, ignore_errors=True)
            new.mkdir(parents=True)
            write(new)
            new.rename(finished)
            # The disk would otherwise be busy with it during the first runs.
            os.sync()
        return finished


def _read_tsv(path: Path) -> pa.Table:
    return pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter="\t"))


def write_tsv(table: pa.Table, path: Path) -> None:
    options = pyarrow.csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(table, path, options)


def _write_geoparquet(table: pa.Table, shapes: np.ndarray, path: Path) -> None:
    """Small row groups let every tool share one file among its threads."""
    import geopandas

    frame = geopandas.GeoDataFrame(table.to_pandas(), geometry=shapes)
    frame.to_parquet(path.with_suffix(".parquet"), row_group_size=_ROW_GROUP_ROWS)


def _by_position(table: pa.Table) -> pa.Table:
    if "dec" in table.column_names:
        return table.sort_by("dec")
    first_x = pc.struct_field(pc.extract_regex(table["geometry"], r"\((?P<x>[-\d.e]+) "), "x")
    return table.take(pc.sort_indices(first_x.cast(pa.float64())))


def _widened(table: pa.Table) -> pa.Table:
    rng = np.random.default_rng(0)
    for number in range(table.num_columns, _WIDE_COLUMNS):
        table = table.append_column(f"extra{number}", [rng.normal(20, 2, len(table)).round(3)])
    return table
