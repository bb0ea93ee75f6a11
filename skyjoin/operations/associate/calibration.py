"""How `p_any` is spread over the primary and over its shifted control, in cuts and in a picture."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.io.sinks import pictures
from skyjoin.io.sinks.file import whole_file
from skyjoin.io.sinks.pictures import BLUE, GREY, ORANGE
from skyjoin.operations.associate.criterion import Nearby
from skyjoin.operations.associate.priors import Prior
from skyjoin.operations.associate.stages import CONTROL, P_ANY_BINS, PRIMARY, Weighing
from skyjoin.wording import count_of

_FALSE_SHARES = (0.01, 0.05, 0.1)


class Cut(NamedTuple):
    false_share: float
    p_any: float
    rows: int
    control_rows: int

    def __str__(self) -> str:
        kept = f"keeps {count_of(self.rows, 'row')}, and {self.control_rows:,} of the control"
        return f"{self.false_share:.0%} false: p_any > {self.p_any:.4f} {kept}"


class Calibration:
    def __init__(self, job: Job, plot: str | None) -> None:
        self._job, self._plot = job, plot
        self._counts = {f"p {kind}": np.zeros(P_ANY_BINS + 1, np.int64) for kind in (PRIMARY, CONTROL)}

    def take(self, message: Message) -> None:
        if message.kind in self._counts:
            np.add.at(self._counts[message.kind], *map(arrays.numbers, message.batch.columns))

    def _above(self) -> list[np.ndarray]:
        """For the primary and the control, how many rows pass each cut from 0 to 1."""
        return [counts.sum() - np.cumsum(counts) for counts in self._counts.values()]

    def cuts(self) -> list[Cut]:
        """The lowest that let only so many of the control's rows through."""
        (real, control), rows = self._above(), self._counts[f"p {CONTROL}"].sum()
        places = {share: int(np.argmax(control <= share * rows)) for share in _FALSE_SHARES if rows}
        return [Cut(share, at / P_ANY_BINS, int(real[at]), int(control[at])) for share, at in places.items()]

    def finish(self, counts: Mapping[str, int]) -> None:
        if not self._plot:
            return
        job = self._job
        criterion = job.criterion_as(Nearby)
        priors = [
            (f"{Path(job.source_of(side).name).name}", name, prior)
            for side, own in enumerate(job.operation(Weighing).priors)
            for name, prior in zip(criterion.priors[side], own, strict=True)
        ]
        figure = pictures.new_figure(5.2 + 3.9 * len(priors), 4.2)
        first, *others = figure.subplots(1, 1 + len(priors), squeeze=False)[0]
        self._draw_cuts(first)
        for axes, prior in zip(others, priors, strict=True):
            _draw_prior(axes, *prior)
        with whole_file(self._plot, job.scratch) as path:
            figure.savefig(path, format=pictures.format_of(self._plot))

    def _draw_cuts(self, axes: Any) -> None:
        cuts = np.linspace(0, 1, P_ANY_BINS + 1)
        for above, counts, color, label in zip(
            self._above(), self._counts.values(), (BLUE, ORANGE), ("primary", "control"), strict=True
        ):
            if counts.any():
                axes.plot(cuts, above / counts.sum(), color=color, lw=2, label=label)
        for cut in self.cuts():
            axes.plot(cut.p_any, cut.false_share, "o", color=ORANGE)
            axes.axvline(cut.p_any, color=GREY, lw=0.8, zorder=0)
            axes.annotate(
                f"{cut.false_share:.0%}", (cut.p_any, cut.false_share), (3, 5), textcoords="offset points"
            )
        axes.set(
            title="Rows that pass a cut",
            xlabel="cut on p_any",
            ylabel="share of rows",
            xlim=(0, 1),
            ylim=(0, 1),
        )
        if axes.lines:
            axes.legend(frameon=False, loc="center left")


def _draw_prior(axes: Any, catalog: str, column: str, prior: Prior) -> None:
    for shares, color, label in ((prior.counterparts, BLUE, "counterparts"), (prior.field, GREY, "field")):
        widths = np.gradient(prior.values) if len(prior.values) > 1 else 1
        axes.plot(prior.values, np.divide(shares, widths), ".-", color=color, lw=2, label=label)
    axes.set_title(f"Prior of {catalog}", parse_math=False)
    axes.set_xlabel(column, parse_math=False)
    axes.set(ylabel="share for each unit", ylim=(0, None))
    axes.legend(frameon=False)
