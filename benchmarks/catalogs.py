"""Catalogs beside the fastest scripts for them, and the costs that more cores do not lessen."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from benchmarks.comparisons import HERE, Command, Comparison
from benchmarks.inputs import SIDES, SKYJOIN, Inputs
from benchmarks.measuring import measure

_PEERS = [sys.executable, HERE / "catalog_peers.py"]
_WITHIN_1_ARCSEC = ["--radius", "1arcsec", "-q", "-o"]


def _tsv_sides(inputs: Inputs, scale: float = 1) -> list[Path]:
    return [inputs.standard("sky", scale) / side for side in SIDES]


def _fits_sides(inputs: Inputs) -> list[Path]:
    def write(new: Path) -> None:
        for side in _tsv_sides(inputs):
            subprocess.run([SKYJOIN, "select", side, "-q", "-o", new / f"{side.stem}.fits"], check=True)

    return sorted(inputs.made(f"{inputs.standard('sky').name}-fits", write).iterdir())


def all_of(inputs: Inputs) -> Iterator[Comparison]:
    def fits(peer: str) -> tuple[Command, Command]:
        sides = _fits_sides(inputs)
        return [SKYJOIN, "xmatch", *sides, *_WITHIN_1_ARCSEC], [*_PEERS, peer, *sides]

    def nearest() -> tuple[Command, Command]:
        sides = _tsv_sides(inputs)
        options = ["--x", "ra", "--y", "dec", "--find", "nearest", "--neighbors", 5]
        options += ["--columns", "id_1,id_2,distance", "-q", "-o"]
        return [SKYJOIN, "join", *sides, *options], [*_PEERS, "nearest", *sides]

    def stored() -> tuple[Command, Command]:
        tables = ["db:left", "db:right", "--db", inputs.stored(), "--find", "nearest"]
        return [SKYJOIN, "xmatch", *tables, *_WITHIN_1_ARCSEC], [*_PEERS, "acid", inputs.stored()]

    to_fits = (".fits", ".fits")
    yield Comparison("sky-fits", "fitsio and cKDTree", 4, partial(fits, "fits"), suffixes=to_fits)
    yield Comparison(
        "sky-stilts", "STILTS", 1, partial(fits, "stilts"), suffixes=to_fits, is_slow=True, most_rounds=1
    )
    yield Comparison("stored-acid", "ACID", 2, stored, suffixes=(".parquet", ".parquet"))
    yield Comparison("5-nearest", "pykdtree", 2, nearest, is_slow=True)


def report_serial_share(inputs: Inputs) -> None:
    command = [sys.executable, HERE / "serial_share.py", "xmatch", *_tsv_sides(inputs, 4), *_WITHIN_1_ARCSEC]
    click.echo("\n| `sky` × 4 to | Processor time | In one thread | Share | Goal |\n|---|--:|--:|--:|--:|")
    for suffix in ("tsv", "parquet"):
        with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
            times = json.loads(measure([*command, f"{folder}/out.{suffix}"]).printed)
        total_s, serial_s = times["total_s"], times["serial_s"]
        click.echo(
            f"| {suffix} | {total_s:.1f} s | {serial_s:.2f} s | {serial_s / total_s:.3f} | under 0.1 |"
        )


def report_small_call() -> None:
    times = json.loads(measure([sys.executable, HERE / "small_call.py"]).printed)
    ours_ms, theirs_ms = 1000 * times["skyjoin_s"], 1000 * times["astropy_s"]
    click.echo(
        f"\n100 × 1,000 rows in pandas take {ours_ms:.1f} ms, and {theirs_ms:.1f} ms in astropy: "
        f"{theirs_ms / ours_ms:.2f} times as fast. Goal: 0.7."
    )
