"""Run comparisons in alternating runs, check that their results agree, and print ratios and peak memory."""

import compileall
import json
import shutil
import statistics
import sys
import tempfile
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import click
import numpy as np
import pyarrow.parquet
from astropy.io import fits

from benchmarks import (
    batches,
    catalogs,
    cliffs,
    comparisons,
    conditions,
    in_place,
    light_curves,
    memory,
    overlays,
    remote,
    several_catalogs,
    task_loads,
)
from benchmarks.comparisons import Command, Comparison
from benchmarks.inputs import REPOSITORY, Inputs
from benchmarks.measuring import Measured, measure

_PACKAGES = (
    "numpy",
    "pyarrow",
    "scipy",
    "shapely",
    "astropy",
    "sedonadb",
    "duckdb",
    "lsdb",
    "nway",
    "fitsio",
    "pykdtree",
    "geopandas",
    "tobler",
    "pyspark",
)
_QUICK_CHECKS = ("task-loads", "cone", "small-call", "hats-bytes", "matcher")
_CHECKS = (*_QUICK_CHECKS, "matcher-growth", "serial-share", "cliffs", "memory", "storage", "yarn", "spark")


def _run(command: Command, output: Path) -> tuple[Measured, int]:
    """The measurement, and the number of pairs in the result."""
    measured = measure([*command, output if output.suffix else f"{output}/"])
    if output.suffix == ".npy":
        pairs = int(np.load(output).sum())
    elif output.suffix == ".parquet":
        pairs = pyarrow.parquet.read_metadata(output).num_rows
    elif output.suffix == ".fits":
        pairs = fits.getval(output, "NAXIS2", 1)
    elif output.suffix:
        pairs = _lines(output) - 1
    else:
        pairs = sum(map(_lines, output.glob("part-*")))
    _remove(output)
    return measured, pairs


def _lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 22), b""))


def _remove(output: Path) -> None:
    shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)


def _compare(comparison: Comparison, folder: Path, rounds: int) -> tuple[float, float]:
    """Print a row of the table, and return both median times."""
    commands, outputs = comparison.commands(), [folder / f"out{suffix}" for suffix in comparison.suffixes]
    for output in outputs:
        _remove(output)
    rounds = min(rounds, comparison.most_rounds)
    ours, theirs = zip(*(list(map(_run, commands, outputs)) for _ in range(rounds)), strict=True)
    counts = {pairs for _, pairs in (ours + theirs if comparison.same_result else ours)}
    if len(counts) > 1:
        raise click.ClickException(f"{comparison.name}: the pair counts differ: {sorted(counts)}")
    ours_s, theirs_s = (statistics.median(run.seconds for run, _ in side) for side in (ours, theirs))
    ours_mb, theirs_mb = (max(run.peak_bytes for run, _ in side) / 1e6 for side in (ours, theirs))
    ratio = theirs_s / ours_s
    click.echo(
        f"| {comparison.name} | {counts.pop():,} | {ours_s:.2f} s, {ours_mb:,.0f} MB "
        f"| {comparison.against}: {theirs_s:.2f} s, {theirs_mb:,.0f} MB "
        f"| {ratio:.3g} | {comparison.goal:.3g}{', missed' if ratio < comparison.goal else ''} |"
    )
    return ours_s, theirs_s


def _strain_memory(inputs: Inputs) -> None:
    click.echo("\n| Run | Time | Peak |\n|---|--:|--:|")
    for name, (*command, output) in chain(memory.cases(inputs), conditions.memory_cases(inputs)):
        with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
            seconds, peak_bytes, _ = measure([*command, Path(folder, str(output))])
        is_over = peak_bytes > (4e8 if "400MB" in command else 1e9)
        click.echo(f"| {name} | {seconds:.1f} s | {peak_bytes / 1e6:,.0f} MB{', over' if is_over else ''} |")


@click.command(help=f"{__doc__}\n\nNAMES are comparisons to run. Default: all but the slow ones.")
@click.argument("names", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Include the slow ones. They need 70 GB of disk.")
@click.option("--rounds", default=3, show_default=True, help="Runs of each side.")
@click.option("--scale", default=1.0, show_default=True, help="Multiplies the size of every input.")
@click.option("--folder", type=Path, default=Path(tempfile.gettempdir(), "skyjoin-bench"), help="For inputs.")
@click.option("--chart", type=Path, help="Draw the times beside the peers' there.")
def main(
    names: tuple[str, ...], everything: bool, rounds: int, scale: float, folder: Path, chart: Path | None
) -> None:
    inputs = Inputs(folder, scale)
    every = [
        *chain(comparisons.all_of(inputs), conditions.comparisons_of(inputs)),
        *catalogs.all_of(inputs),
        *overlays.all_of(inputs),
        *light_curves.all_of(inputs),
        *several_catalogs.all_of(inputs),
        *in_place.all_of(inputs),
    ]
    known = {comparison.name: comparison for comparison in every}
    if unknown := set(names) - {*known, *_CHECKS}:
        raise click.UsageError(f"{unknown.pop()!r} is none of {', '.join([*known, *_CHECKS])}.")
    quick = (*(name for name in known if not known[name].is_slow), *_QUICK_CHECKS)
    names = names or ((*known, *_CHECKS) if everything else quick)
    # As pip does for the peers, but not for an editable install.
    for package in ("skyjoin", "tiler", "joiner", "dedup"):
        compileall.compile_dir(REPOSITORY / package, quiet=1)
    click.echo(", ".join(f"{package} {version(package)}" for package in _PACKAGES) + "\n")
    click.echo("| Comparison | Pairs | skyjoin | Against | Times as fast | Goal |\n|---|--:|--:|--:|--:|--:|")
    times = {name: _compare(known[name], folder, rounds) for name in names if name in known}
    if "task-loads" in names:
        excess = task_loads.largest_over_mean(inputs.standard("sky"))
        click.echo(f"\nThe largest join task of sky holds {excess:.2f} times the mean. Goal: at most 2.")
    if "cone" in names:
        found = json.loads(
            measure([sys.executable, comparisons.HERE / "stored_cone.py", inputs.stored()]).printed
        )
        share = found["cone_s"] / found["scan_s"]
        click.echo(f"\nA cone takes {found['cone_s']:.3f} s, {share:.3f} of a full scan. Goal: under 0.1.")
    if "hats-bytes" in names:
        in_place.report_bytes(inputs)
    if "small-call" in names:
        catalogs.report_small_call()
    if "matcher" in names:
        batches.report_speed(inputs)
    if "matcher-growth" in names:
        batches.report_growth(inputs)
    if "serial-share" in names:
        catalogs.report_serial_share(inputs)
    if "cliffs" in names:
        cliffs.report(inputs)
    if "memory" in names:
        _strain_memory(inputs)
    if {"storage", "yarn", "spark"} & {*names}:
        with remote.cluster_in_use() as cluster:
            if "storage" in names:
                remote.storage_costs(inputs, cluster)
            if "yarn" in names:
                remote.sky_on_yarn(inputs)
            if "spark" in names:
                remote.sky_on_spark(inputs, cluster)
    if chart:
        from benchmarks.chart import draw

        draw([(name, known[name].against, *times[name]) for name in times if known[name].is_peer], chart)


main()
