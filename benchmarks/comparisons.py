"""What is measured against what, and the goal of each."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import surveys
from benchmarks.inputs import SIDES, SKYJOIN, Inputs

HERE = Path(__file__).parent
Command = list[object]
"""The output file is appended to it."""


class Comparison(NamedTuple):
    name: str
    against: str
    goal: float
    """The least ratio of the other's time to skyjoin's."""
    commands: Callable[[], tuple[Command, Command]]
    """skyjoin's and the other's. Calling it makes their inputs."""
    same_result: bool = True
    suffixes: tuple[str, str] = (".tsv", ".tsv")
    is_slow: bool = False
    most_rounds: int = 99
    """For a peer that takes minutes."""

    @property
    def is_peer(self) -> bool:
        return not self.against.startswith("skyjoin")


def _sides(folder: Path) -> list[Path]:
    return [next(folder.glob(f"{Path(side).stem}.*")) for side in SIDES]


def _skyjoin(folder: Path, *options: object, radius_arcsec: float = 1) -> Command:
    on_sky = ["xmatch", "--radius", f"{radius_arcsec}arcsec"]
    on_plane = ["join", "--columns", "id_1,score_1,id_2,score_2"]
    return [
        SKYJOIN,
        *(on_sky if folder.name.startswith("sky") else on_plane),
        *_sides(folder),
        *options,
        "-q",
        "-o",
    ]


def _peer(name: str, folder: Path, *options: object) -> Command:
    return [sys.executable, HERE / "peers.py", name, *_sides(folder), *options]


def _beside(peer: str, folder: Path, radius_arcsec: float = 1) -> tuple[Command, Command]:
    return _skyjoin(folder, radius_arcsec=radius_arcsec), _peer(peer, folder, radius_arcsec)


def _quoted_and_plain(inputs: Inputs, style: str) -> tuple[Command, Command]:
    """Their results have the same pairs, but not as many lines, since some quoted names hold a line break."""
    return _skyjoin(inputs.named(style)), _skyjoin(inputs.named("plain"))


def _density(rays: Path, radius: float = 0.002, size: int = 1000) -> tuple[Command, Command]:
    grid = ["--radius", radius, "--extent", "0,0,1,1", "--size", f"{size},{size}"]
    peer = [sys.executable, HERE / "density_kdtree.py", rays, radius, size]
    return [SKYJOIN, "density", rays, *grid, "-q", "-o"], peer


def _stored(db: Path, *options: object) -> Command:
    return [SKYJOIN, "xmatch", "db:left", "db:right", "--db", db, "--radius", "1arcsec", *options, "-q", "-o"]


def _first_rows(folder: Path) -> Command:
    return [SKYJOIN, "select", _sides(folder)[0], "--limit", 5, "-q", "-o"]


def _beyond_pairs(inputs: Inputs) -> Iterator[Comparison]:
    def groups() -> Command:
        aggregates = ["--aggregate", "count() as n, sum(score_2) as total", "--columns", "id_1,n,total"]
        return [SKYJOIN, "join", *_sides(inputs.standard("regions"))[::-1], *aggregates, "-q", "-o"]

    def on_sphere() -> tuple[Command, Command]:
        ours = _skyjoin(inputs.on_sphere())
        return [ours[0], "xmatch", *ours[2:]], _peer("sedonadb_sphere", inputs.on_sphere())

    def jaccard() -> tuple[Command, Command]:
        folder, columns = inputs.standard("nuclei"), "id_1,score_1,id_2,score_2,jaccard"
        return _skyjoin(folder, "--measures", "jaccard", "--columns", columns), _peer(
            "sedonadb_jaccard", folder
        )

    def associate() -> tuple[Command, Command]:
        return surveys.by_skyjoin(files := surveys.made(inputs, 100_000)), surveys.by_nway(files)

    def extended(size: str) -> Command:
        return [
            SKYJOIN,
            "xmatch",
            *_sides(inputs.with_one_outlier()),
            "--semiaxes2",
            f"{size}:arcsec",
            "-q",
            "-o",
        ]

    def moving(speed: str) -> Command:
        motion = ["--pmra2", speed, "--pmdec2", "slow", "--epoch2", 2016, "--epoch1", "year"]
        return _skyjoin(inputs.with_one_outlier(), *motion)

    def sedona_jar() -> Path:
        def fetch(new: Path) -> None:
            wanted = "-Dartifact=org.apache.sedona:sedona-spark-shaded-4.1_2.13:1.9.1"
            subprocess.run(["mvn", "-q", "dependency:copy", wanted, f"-DoutputDirectory={new}"], check=True)

        return next(inputs.made("sedona", fetch).glob("*.jar"))

    def on_spark(name: str, peer: str | Path) -> tuple[Command, Command]:
        folder = inputs.standard(name)
        return _skyjoin(folder, "-r", "spark"), [
            sys.executable,
            HERE / "spark_peers.py",
            peer,
            *_sides(folder),
        ]

    regions, once = partial(inputs.standard, "regions"), {"is_slow": True, "most_rounds": 1}
    yield Comparison("regions-sphere", "sedonadb", 2, on_sphere, **once)
    yield Comparison("nuclei-jaccard", "sedonadb", 2, jaccard, **once)
    yield Comparison(
        "regions-aggregate", "sedonadb", 5, lambda: (groups(), _peer("sedonadb_groups", regions()))
    )
    yield Comparison(
        "aggregate-beside-pairs", "skyjoin, pairs", 1, lambda: (groups(), _skyjoin(regions())), False
    )
    yield Comparison("associate", "NWAY", 10, associate, suffixes=(".fits", ".fits"), **once)
    yield Comparison("one-galaxy", "skyjoin, none", 0.9, lambda: (extended("big"), extended("size")), False)
    yield Comparison("one-fast-star", "skyjoin, none", 0.9, lambda: (moving("fast"), moving("slow")), False)
    yield Comparison("sky-spark", "Spark SQL", 3, lambda: on_spark("sky", "zones"), suffixes=("", ""), **once)
    yield Comparison(
        "spark-floor",
        "skyjoin's shuffle alone",
        0.5,
        lambda: on_spark("sky", "shuffle"),
        False,
        ("", ""),
        **once,
    )
    yield Comparison(
        "regions-spark", "Sedona", 2, lambda: on_spark("regions", sedona_jar()), suffixes=("", ""), **once
    )


def _from_wkb(inputs: Inputs) -> Iterator[Comparison]:
    def script(name: str, folder: Path) -> Command:
        return [sys.executable, HERE / "wkb_peers.py", name, *_sides(folder)]

    def files(name: str, peer: str = "sedonadb") -> tuple[Command, Command]:
        folder = inputs.geoparquet(name)
        return _skyjoin(folder), script(peer, folder)

    def frames() -> tuple[Command, Command]:
        folder = inputs.points_and_circles()
        return script("skyjoin_frames", folder), script("sjoin", folder)

    for name, goal in (("regions", 4), ("nuclei", 2)):
        yield Comparison(
            f"{name}-wkb", "sedonadb", goal, partial(files, name), suffixes=(".parquet", ".parquet")
        )
    yield Comparison(
        "regions-pycanopy",
        "PyCanopy",
        1,
        partial(files, "regions", "pycanopy"),
        suffixes=(".parquet", ".parquet"),
    )
    yield Comparison("geodataframes", "sjoin", 1.5, frames, suffixes=(".npy", ".npy"))


def all_of(inputs: Inputs) -> Iterator[Comparison]:
    def sky(*options: object, scale: float = 1) -> Command:
        return _skyjoin(inputs.standard("sky", scale), *options)

    def workload(name: str, peer: str, goal: float, wide_scale: float) -> Iterator[Comparison]:
        yield Comparison(name, peer, goal, lambda: _beside(peer, inputs.standard(name)))
        yield Comparison(
            f"{name}-sorted", peer, goal, lambda: _beside(peer, inputs.sorted(name)), is_slow=True
        )
        yield Comparison(
            f"{name}-50-columns",
            peer,
            goal,
            lambda: _beside(peer, inputs.wide(name, wide_scale)),
            is_slow=True,
        )

    yield from workload("sky", "kdtree", 6, wide_scale=0.4)
    yield Comparison(
        "sky-30-arcsec", "kdtree", 3, lambda: _beside("kdtree", inputs.standard("sky", 0.4), 30), is_slow=True
    )
    yield Comparison("sky-duckdb", "duckdb", 1, lambda: _beside("duckdb", inputs.standard("sky")))
    yield Comparison("sky-small", "astropy", 3, lambda: _beside("astropy", inputs.standard("sky", 0.002)))
    yield Comparison(
        "sky-parquet",
        "kdtree",
        4,
        lambda: _beside("kdtree", inputs.parquet("sky")),
        suffixes=(".parquet", ".parquet"),
    )
    for name, style, suffix in (
        ("sky-quoted", "text", ".tsv"),
        ("sky-quoted-to-csv", "text", ".csv"),
        ("sky-all-quoted", "all", ".csv"),
    ):
        commands = partial(_quoted_and_plain, inputs, style)
        yield Comparison(name, "skyjoin, plain TSV", 1 / 1.6, commands, False, (suffix, ".tsv"))
    yield from workload("regions", "sedonadb", 6, wide_scale=1)
    yield from workload("nuclei", "sedonadb", 3, wide_scale=1)
    yield from _from_wkb(inputs)
    yield from _beyond_pairs(inputs)
    yield Comparison("density", "cKDTree", 1, lambda: _density(inputs.rays()), suffixes=(".npy", ".npy"))
    yield Comparison(
        "stored",
        "LSDB",
        2,
        lambda: (
            _stored(inputs.stored(), "--find", "nearest"),
            [sys.executable, HERE / "stored_lsdb.py", inputs.stored()],
        ),
    )
    yield Comparison("stored-beside-text", "skyjoin, text", 1, lambda: (_stored(inputs.stored()), sky()))
    for suffix in ("parquet", "fits"):
        yield Comparison(
            f"to-{suffix}", "skyjoin, to TSV", 1 / 2, lambda: (sky(), sky()), suffixes=(f".{suffix}", ".tsv")
        )
    yield Comparison(
        "two-workers", "skyjoin, one worker", 1.6, lambda: (sky("--workers", 2), sky("--workers", 1))
    )
    yield Comparison(
        "one-to-one",
        "skyjoin, all pairs",
        1 / 1.3,
        lambda: (sky("--find", "one-to-one"), sky()),
        same_result=False,
    )
    yield Comparison(
        "top-100",
        "skyjoin, all pairs",
        1,
        lambda: (sky("--order-by", "sep_arcsec desc", "--limit", 100), sky()),
        same_result=False,
    )
    yield Comparison(
        "first-5",
        "skyjoin, a small file",
        0.9,
        lambda: (_first_rows(inputs.standard("sky", 10)), _first_rows(inputs.standard("sky", 0.002))),
        suffixes=(".parquet", ".parquet"),
        is_slow=True,
    )
    yield Comparison("local", "skyjoin, embedded", 1 / 5, lambda: (sky("-r", "local"), sky()))
    yield Comparison(
        "sky-times-10",
        "skyjoin, sky",
        1 / 11,
        lambda: (sky(scale=10), sky()),
        same_result=False,
        is_slow=True,
    )
