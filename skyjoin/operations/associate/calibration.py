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

_SHARES = (0.01, 0.05, 0.1)
# With fewer of the control's rows than this, their spread says too little.
_LEAST_CONTROL_ROWS = 100


class Cut(NamedTuple):
    share: float
    """What it was chosen for: a false-positive rate, or the false share of the kept rows."""
    p_any: float
    rows: int
    control_rows: int

    def __str__(self) -> str:
        kept = f"keeps {count_of(self.rows, 'row')}, and {self.control_rows:,} of the control"
        return f"p_any > {self.p_any:.4f} {kept}"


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

    def _cut_at(self, place: int, share: float) -> Cut:
        real, control = self._above()
        return Cut(share, place / P_ANY_BINS, int(real[place]), int(control[place]))

    def cuts_by_rate(self) -> list[Cut]:
        """For each false-positive rate, the lowest cut that lets only that share of the control through."""
        (_, control), rows = self._above(), self._counts[f"p {CONTROL}"].sum()
        return [self._cut_at(int(np.argmax(control <= share * rows)), share) for share in _SHARES if rows]

    def _cut_by_false_share(self, share: float) -> Cut | None:
        """The lowest cut at which at most that share of the kept rows should have no counterpart."""
        real, control = self._above()
        # One more than were seen, since a control that happens to have none does not prove that none pass.
        false_rows = self._lone_rows_per_control_row() * (control + 1)
        places = np.flatnonzero((false_rows <= share * real) & (real > 0))
        return self._cut_at(int(places[0]), share) if len(places) else None

    def _lone_rows_per_control_row(self) -> float:
        """How many primary rows have no counterpart, for each row of the control (Storey 2002).

        Rows with a counterpart seldom have a low `p_any`, so those in the control's lower half have none.
        """
        real, control = self._counts.values()
        # Rows that the shift took off the survey have no candidate. All such are left out if enough remain.
        first = 1 if control[1:].sum() >= _LEAST_CONTROL_ROWS else 0
        real_below, control_below = np.cumsum(real[first:]), np.cumsum(control[first:])
        median = np.searchsorted(control_below, control_below[-1] / 2)
        return float((real_below[median] + 1) / control_below[median])

    def lines(self) -> list[str]:
        """What the summary says of the control, if there is one."""
        lines = [f"false-positive rate {cut.share:.0%}: {cut}" for cut in self.cuts_by_rate()]
        for share in _SHARES if lines else ():
            cut = self._cut_by_false_share(share)
            lines.append(f"{share:.0%} of the kept rows false: {cut or 'no cut is sure to reach that'}")
        return lines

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
        for cut in self.cuts_by_rate():
            axes.plot(cut.p_any, cut.share, "o", color=ORANGE)
            axes.axvline(cut.p_any, color=GREY, lw=0.8, zorder=0)
            axes.annotate(f"{cut.share:.0%}", (cut.p_any, cut.share), (3, 5), textcoords="offset points")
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
