"""Runs that try to break the memory bound: by order, skew, width, or a result far larger than the input."""

import gzip
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import shapely

from benchmarks import surveys, workloads
from benchmarks.inputs import SIDES, SKYJOIN, Inputs, write_tsv


def _write_awkward(folder: Path) -> None:
    rng = np.random.default_rng(0)

    def write(name: str, **columns: object) -> None:
        write_tsv(pa.table(columns), folder / name)

    write("pile.tsv", id=np.arange(4000), ra=np.full(4000, 10.0), dec=np.full(4000, 20.0))
    write("heap.tsv", id=np.arange(3_000_000), ra=np.full(3_000_000, 10.0), dec=np.full(3_000_000, 20.0))
    write("chain.tsv", ra=rng.permutation(4_000_000) * 9e-5, dec=np.zeros(4_000_000))
    write(
        "long-rows.tsv", ra=rng.uniform(0, 1, 5000), dec=rng.uniform(0, 1, 5000), text=["x" * 200_000] * 5000
    )
    write("dots.tsv", x=rng.uniform(-60, 60, 4000), y=rng.uniform(-60, 60, 4000))
    turn = np.linspace(0, 2 * np.pi, 1_300_000)[:-1]
    coast = shapely.Polygon(
        np.column_stack([np.cos(turn), np.sin(turn)]) * (50 + np.sin(999 * turn))[:, None]
    )
    (folder / "commas.csv").write_text("id,ra,dec\na,1,1\n" + "," * 90_000_000 + "x\n")
    write("wide.tsv", ra=[1.0], dec=[1.0], **{f"c{number}": [number] for number in range(50_000)})
    write("coast.tsv", id=[1], geometry=[coast.wkt])


def _grid(inputs: Inputs, side: int) -> Path:
    """A database with `grid`: positions 1″ apart, which all are one group."""

    def write(new: Path) -> None:
        ra, dec = 10 + np.indices((side, side)).reshape(2, -1) / 3600
        write_tsv(pa.table({"ra": ra, "dec": dec - 10}), new / "grid.tsv")
        subprocess.run([SKYJOIN, "import", "grid", new / "grid.tsv", "--db", new / "db", "-q"], check=True)

    return inputs.made(f"grid-{side}", write) / "db"


def _many(inputs: Inputs) -> Path:
    """50M rows with distinct keys, as `rows.parquet` and as the table `rows` of `db`."""

    def write(new: Path) -> None:
        rng, rows = np.random.default_rng(0), int(50_000_000 * inputs.scale)
        pyarrow.parquet.write_table(
            pa.table({"key": rng.permutation(rows), "value": rng.random(rows)}), new / "rows.parquet"
        )
        subprocess.run(
            [SKYJOIN, "import", "rows", new / "rows.parquet", "--db", new / "db", "-q"], check=True
        )

    return inputs.made(f"many-{inputs.scale:g}", write)


def _distinct(inputs: Inputs) -> Path:
    """360M different values, in no order."""

    def write(new: Path) -> None:
        with pyarrow.parquet.ParquetWriter(
            new / "values.parquet", pa.schema([("value", pa.int64())])
        ) as file:
            for start in range(0, int(360_000_000 * inputs.scale), 1_000_000):
                # Multiplying by an odd number permutes the 64-bit integers.
                file.write_table(
                    pa.table({"value": np.arange(start, start + 1_000_000) * 0x1E37_79B9_7F4A_7C15})
                )

    return inputs.made(f"distinct-{inputs.scale:g}", write) / "values.parquet"


def _piles(inputs: Inputs) -> Path:
    """5M rows, ten at each position, whose match with themselves has 50M pairs."""

    def write(new: Path) -> None:
        ra, dec = np.random.default_rng(0).uniform(0, 60, (2, int(500_000 * inputs.scale))).repeat(10, axis=1)
        pyarrow.parquet.write_table(
            pa.table({"id": np.arange(len(ra)), "ra": ra, "dec": dec}), new / "piles.parquet"
        )

    return inputs.made(f"piles-{inputs.scale:g}", write) / "piles.parquet"


def _endless_line(inputs: Inputs) -> Path:
    """14 MB of gzip that hold one line of 14 GB."""

    def write(new: Path) -> None:
        (new / "line.csv.gz").write_bytes(gzip.compress(b"ra,dec\n1,2\n") + gzip.compress(b"1" * 10**8) * 140)

    return inputs.made("endless-line", write) / "line.csv.gz"


def _geopackage(inputs: Inputs) -> Path:
    """About 2 GB of polygons, of 500 vertices each."""

    def write(new: Path) -> None:
        rng = np.random.default_rng(0)
        for _ in range(25):
            rows = max(int(10_000 * inputs.scale), 1)
            shapes = workloads.blobs(rng, rng.uniform(-60, 60, (rows, 2)), np.full(rows, 0.2), 500, 0.1)
            geopandas.GeoDataFrame({"id": range(rows)}, geometry=shapes, crs=4326).to_file(
                new / "large.gpkg", mode="a"
            )

    return inputs.made(f"geopackage-{inputs.scale:g}", write) / "large.gpkg"


def _late_text(inputs: Inputs) -> Path:
    """2M rows of Parquet whose text is null for 1,000 rows and then one value of 10 kB: 20 GB once read."""

    def write(new: Path) -> None:
        rng, rows = np.random.default_rng(0), int(2_000_000 * inputs.scale)
        indices = pa.array(np.zeros(rows, np.int32), mask=np.arange(rows) < 1000)
        text = pa.DictionaryArray.from_arrays(indices, ["x" * 10_000])
        table = pa.table({"x": rng.uniform(-60, 60, rows), "y": rng.uniform(-60, 60, rows), "text": text})
        # Without Arrow's own schema the column is read as plain text, as another program's would be.
        pyarrow.parquet.write_table(table, new / "late.parquet", store_schema=False)

    return inputs.made(f"late-text-{inputs.scale:g}", write) / "late.parquet"


def _large_polygons(inputs: Inputs) -> Path:
    """A GeoPackage of 12,000 polygons of 0.5 MB."""

    def write(new: Path) -> None:
        rng, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 31_250, endpoint=False)
        ring = np.column_stack([np.cos(turn), np.sin(turn)])
        for _ in range(max(int(60 * inputs.scale), 1)):
            shapes = shapely.polygons(ring + rng.uniform(-60, 60, (200, 1, 2)))
            frame = geopandas.GeoDataFrame({"id": range(200)}, geometry=shapes, crs=3857)
            frame.to_file(new / "polygons.gpkg", mode="a")

    return inputs.made(f"large-polygons-{inputs.scale:g}", write) / "polygons.gpkg"


def _wide_feather(inputs: Inputs) -> Path:
    """A Feather file of 122 columns in one compressed batch, which is 12 GB once read."""

    def write(new: Path) -> None:
        rows = int(12_500_000 * inputs.scale)
        values = pa.array(np.arange(rows) // 1000)
        table = pa.table({f"c{number}": values for number in range(122)})
        pyarrow.feather.write_feather(table, new / "wide.feather", chunksize=rows)

    return inputs.made(f"wide-feather-{inputs.scale:g}", write) / "wide.feather"


def cases(inputs: Inputs) -> Iterator[tuple[str, list[object]]]:
    """Names and commands. Each command ends in the bare name of what it writes."""
    own = inputs.made("awkward", _write_awkward)
    sky, by_dec = (
        [folder / side for side in SIDES] for folder in (inputs.standard("sky"), inputs.sorted("sky"))
    )
    points, regions = (inputs.standard("regions") / side for side in SIDES)

    def run(command: str, *words: object, output: str = "out.tsv") -> list[object]:
        return [SKYJOIN, command, *words, "-q", "-o", output]

    def xmatch(*words: object, output: str = "out.tsv") -> list[object]:
        return run("xmatch", *words, "--radius", "1arcsec", output=output)

    yield (
        "sorted, through gzip and a pipe",
        ["sh", "-c", 'gzip -1 < "$0" | "$@"', by_dec[0], *xmatch("-", by_dec[1])],
    )
    yield "outer, one-to-one, ordered", xmatch(*sky, "--how", "outer", "--find", "one-to-one", "--ordered")
    yield "to Parquet", xmatch(*sky, output="out.parquet")
    yield "to FITS", xmatch(*sky, output="out.fits")
    yield "one planned tile", xmatch(*sky, "--tile-rows", 10**8)
    yield "rows of 200 kB", xmatch(own / "long-rows.tsv", "--how", "left")
    yield "16M pairs from 4,000 rows", xmatch(own / "pile.tsv")
    yield "3M rows at one position, nearest", xmatch(own / "heap.tsv", own / "pile.tsv", "--find", "nearest")
    yield "one-to-one in a pile-up", xmatch(own / "pile.tsv", "--find", "one-to-one")
    yield "a group of 4M round the equator", run("group", own / "chain.tsv", "--radius", "0.5arcsec")
    yield (
        "st_disjoint",
        run("join", own / "dots.tsv", regions, "--predicate", "disjoint", "--columns", "x_1,id_2"),
    )
    yield "5 nearest, uncapped", run("join", points, own / "dots.tsv", "--find", "nearest", "--neighbors", 5)
    yield "a 50 MB polygon", run("join", own / "dots.tsv", own / "coast.tsv", "--columns", "x_1,id_2")
    yield "import", [SKYJOIN, "import", "left", sky[0], "-q", "--db", "out.db"]
    yield "a line of 90M commas", xmatch(own / "commas.csv", "--rejects", inputs.folder / "rejects.tsv")
    yield "a row of 50,000 columns", xmatch(own / "wide.tsv")
    yield "sky in 400 MB", xmatch(*sky, "--memory", "400MB")
    yield "associate, 1M × 10M × 10M", [*surveys.by_skyjoin(surveys.made(inputs, 1_000_000)), "out.parquet"]
    yield "a 2 GB GeoPackage", run("join", _geopackage(inputs), own / "dots.tsv", "--columns", "id_1,x_2")
    polygons, late_text, feather = _large_polygons(inputs), _late_text(inputs), _wide_feather(inputs)
    yield (
        "12,000 polygons of 0.5 MB, joined",
        run("join", polygons, own / "dots.tsv", "--columns", "id_1,x_2"),
    )
    yield "12,000 polygons of 0.5 MB, to a GeoPackage", run("select", polygons, output="out.gpkg")
    yield (
        "Parquet of nulls and then 10 kB values",
        run("join", late_text, own / "dots.tsv", "--how", "left", output="out.parquet"),
    )
    yield "one column of a Feather batch of 122", run("select", feather, "--columns", "c7")
    yield "all 122 columns of that batch", run("select", feather, output="out.parquet")
    many = _many(inputs)
    yield "50M groups", run("select", many / "rows.parquet", "--group-by", "key", "--aggregate", "sum(value)")
    yield "the median of 50M", run("select", many / "rows.parquet", "--aggregate", "median(value)")
    yield (
        "count_distinct of 360M in one group",
        run("select", _distinct(inputs), "--aggregate", "count_distinct(value)"),
    )
    yield (
        "DuckDB counts a stream of 50M pairs",
        [sys.executable, Path(__file__).with_name("stream_count.py"), _piles(inputs), "out.txt"],
    )
    yield (
        "a gzip of one 14 GB line, refused",
        ["sh", "-c", '! "$@" 2>/dev/null', "sh", *run("select", _endless_line(inputs))],
    )
    yield "ORDER BY of 50M", run("query", "FROM rows ORDER BY value", "--db", many / "db")

    def in_copy_of(db: Path, *words: object) -> list[object]:
        copy = 'db=$1; shift; eval "copy=\\${$#}"; cp -a "$db" "$copy" && exec "$@"'
        return ["sh", "-c", copy, "sh", db, SKYJOIN, *words, "-q", "--db", "out.db"]

    yield "link", in_copy_of(inputs.stored(), "link", "left", "right", "--radius", "1arcsec")
    yield "query", run("query", "* FROM left, right(matchedto=left, dmax=1)", "--db", inputs.stored())
    for side, name in ((1414, "2M"), (4472, "20M")):
        words = ("objects", "all", "grid", "--radius", "1.5arcsec", "--memory", "400MB")
        yield f"one object of {name} rows in 400 MB", in_copy_of(_grid(inputs, side), *words)
