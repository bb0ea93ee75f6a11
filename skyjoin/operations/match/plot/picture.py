"""The picture to look at before trusting a match: separations, offsets, and where rows matched."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle.messaging import PAIR_KINDS, Message
from skyjoin.io.sinks import pictures
from skyjoin.io.sinks.file import whole_file
from skyjoin.io.sinks.pictures import BLUE, GREY, ORANGE
from skyjoin.operations.match.mode import Mode
from skyjoin.operations.match.plot.samples import APART, ENDS, is_plotted
from skyjoin.wording import count_of

_BINS = 40
_MOST_DOTS = 40_000
_MOST_PAIRS = 1_000_000
# The other side's density about a row is judged from this many of its sampled neighbours.
_NEIGHBOURS = 16


class _Sample(NamedTuple):
    """Points have the shape (2, rows). On the sky they are RA and Dec in degrees."""

    left_ids: np.ndarray
    left: np.ndarray
    right: np.ndarray
    row_share: float
    paired_ids: np.ndarray
    distances: np.ndarray
    ends: np.ndarray
    """Of shape (4, pairs): each pair's left point, then its right."""
    pair_share: float


class Picture:
    def __init__(self, job: Job, name: str) -> None:
        self._job, self._name = job, name
        self._batches: dict[str, list[pa.RecordBatch]] = {
            f"plot_{kind}": [] for kind in (*PAIR_KINDS, "pairs")
        }
        self._row_share = self._pair_share = job.operation(Mode).plot_share

    def take(self, message: Message) -> None:
        if message.kind == "plot_pairs":
            kept = self._batches[message.kind]
            kept.append(self._thinned(message.batch))
            while sum(map(len, kept)) > _MOST_PAIRS:
                self._pair_share /= 2
                kept[:] = [self._thinned(pa.concat_batches(kept))]
        elif message.kind in self._batches:
            self._batches[message.kind].append(message.batch)

    def finish(self, counts: Mapping[str, int]) -> None:
        def column(kind: str, name: str) -> np.ndarray:
            return np.concatenate(
                [np.empty(0), *(arrays.numbers(one[name]) for one in self._batches[f"plot_{kind}"])]
            )

        left, right = (np.stack([column(kind, "x"), column(kind, "y")]) for kind in PAIR_KINDS)
        pairs = (
            column("pairs", "left_id"),
            column("pairs", APART),
            np.stack([column("pairs", end) for end in ENDS]),
        )
        sample = _Sample(column("left", "id"), left, right, self._row_share, *pairs, self._pair_share)
        with whole_file(self._name, self._job.scratch) as path:
            _draw(self._job.plan, sample, counts["pairs"], path, pictures.format_of(self._name))

    def _thinned(self, pairs: pa.RecordBatch) -> pa.RecordBatch:
        return pairs.filter(is_plotted(arrays.numbers(pairs["left_id"]), self._pair_share))


def _draw(plan: Plan, sample: _Sample, pairs: int, path: Path, format: str) -> None:
    criterion = plan.criterion.by_position if plan.criterion else None
    sky = criterion.separation if isinstance(criterion, SkyCriterion) else None
    on_sky, unit, scale = (True, sky.unit, sky.per_degree) if sky else (False, "coordinate units", 1.0)
    figure = pictures.new_figure(13, 4.2)
    separations, offsets, places = figure.subplots(1, 3, width_ratios=(1.15, 1, 1.35))
    if sample.distances.any():
        _separations(separations, sample, scale, on_sky, unit)
    else:
        _partners(separations, sample)
    _offsets(offsets, sample, scale, on_sky, unit)
    _places(places, sample, on_sky, on_ground=unit == "m")
    names = " × ".join(Path(plan.sources[side.source].name).name for side in plan.sides)
    drawn = f" (drawn from {sample.pair_share:.1%} of the rows)" if sample.pair_share < 1 else ""
    figure.suptitle(f"{names}: {count_of(pairs, 'pair')}{drawn}", parse_math=False)
    figure.savefig(path, format=format)


def _densities(sample: _Sample, on_sky: bool, scale: float) -> np.ndarray:
    """Right rows for each unit of area, about each left row. The nearest may be its match, and is skipped."""
    from scipy.spatial import cKDTree

    from joiner.sphere import unit_vectors

    last = min(_NEIGHBOURS, sample.right.shape[1])
    if last < 4:
        return np.zeros(sample.left.shape[1])
    left, right = (
        unit_vectors(*points) * np.degrees(scale) if on_sky else points
        for points in (sample.left, sample.right)
    )
    inner, outer = cKDTree(right.T).query(left.T, k=[1, last])[0].T
    # A circle on a sphere has the area of a flat one whose radius is its chord.
    ring = np.pi * (outer**2 - inner**2)
    return np.asarray(np.divide((last - 2) / sample.row_share, ring, out=np.zeros(len(ring)), where=ring > 0))


def _separations(axes: Any, sample: _Sample, scale: float, on_sky: bool, unit: str) -> None:
    edges = np.linspace(0, sample.distances.max(), _BINS + 1)
    found = np.histogram(sample.distances, edges)[0] / sample.pair_share
    axes.stairs(found, edges, fill=True, color=BLUE, label="found")
    pairs_per_area = _densities(sample, on_sky, scale).sum() / sample.row_share
    radius = np.degrees(scale)
    chords = 2 * radius * np.sin(edges / radius / 2) if on_sky else edges
    chance = pairs_per_area * np.pi * np.diff(chords**2)
    axes.stairs(
        chance, edges, baseline=None, color=ORANGE, lw=2, label=f"by chance: about {chance.sum():,.0f}"
    )
    axes.set(
        title="Separations", xlabel=unit, ylabel="pairs", xlim=edges[[0, -1]], ylim=(0, 1.25 * found.max())
    )
    axes.legend(frameon=False)


def _partners(axes: Any, sample: _Sample) -> None:
    """Shapes that meet are no distance apart, so their histogram is of partners instead."""
    partners = np.minimum(np.unique(sample.paired_ids, return_counts=True)[1], _BINS)
    counts = np.bincount(partners, minlength=2) / sample.pair_share
    counts[0] = max(len(sample.left_ids) / sample.row_share - counts.sum(), 0)
    axes.bar(np.arange(len(counts)), counts, color=[GREY] + [BLUE] * _BINS)
    axes.set(
        title="Partners of a left row",
        xlabel=f"partners (more count as {_BINS})" if len(counts) > _BINS else "partners",
        ylabel="left rows",
    )
    axes.locator_params(axis="x", integer=True)


def _offsets(axes: Any, sample: _Sample, scale: float, on_sky: bool, unit: str) -> None:
    x, y = sample.ends[2:] - sample.ends[:2]
    if on_sky:
        x = ((x + 180) % 360 - 180) * np.cos(np.radians(sample.ends[1] + y / 2))
    x, y = x * scale, y * scale
    _dots(axes, x, y, np.ones(len(x), bool))
    if len(x):
        label = f"median {np.median(x):+.2g}, {np.median(y):+.2g}"
        axes.plot(np.median(x), np.median(y), "+", color=ORANGE, ms=14, mew=2, label=label)
        axes.legend(loc="upper right", framealpha=0.9)
    for line in (axes.axhline, axes.axvline):
        line(0, color="black", lw=0.5)
    names = ("ΔRA cos Dec", "ΔDec") if on_sky else ("Δx of the centres", "Δy")
    if unit == "m":
        names = ("east", "north")
    axes.set(title="Offsets, right − left", xlabel=f"{names[0]} ({unit})", ylabel=f"{names[1]} ({unit})")
    axes.set_aspect("equal", adjustable="datalim")


def _places(axes: Any, sample: _Sample, on_sky: bool, on_ground: bool) -> None:
    x, y = sample.left
    if on_sky and len(x) and np.ptp((x + 180) % 360) < min(np.ptp(x) - 1, 180):
        x = (x + 180) % 360 - 180
    # Pairs may have been thinned further than rows, and then a row without one says nothing.
    known = is_plotted(sample.left_ids, sample.pair_share)
    matched = np.isin(sample.left_ids, sample.paired_ids)
    _dots(axes, x[known], y[known], matched[known])
    for color, label in ((BLUE, "matched"), (ORANGE, "unmatched")):
        axes.plot([], [], "o", color=color, label=label)
    axes.set_title("Left rows", loc="left")
    if on_ground:
        axes.set(xlabel="longitude", ylabel="latitude")
    else:
        axes.set(xlabel="RA (deg)" if on_sky else "x", ylabel="Dec (deg)" if on_sky else "y")
        axes.xaxis.set_inverted(on_sky)
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(axis="x", nbins=6)
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0, handletextpad=0
    )


def _dots(axes: Any, x: np.ndarray, y: np.ndarray, matched: np.ndarray) -> None:
    """In random order, so that neither colour hides the other."""
    some = np.random.default_rng(0).permutation(len(x))[:_MOST_DOTS]
    colors, area = np.where(matched[some], BLUE, ORANGE), np.clip(15_000 / (len(some) + 1), 0.8, 25)
    axes.scatter(x[some], y[some], area, colors, alpha=0.7, linewidths=0, rasterized=True)
