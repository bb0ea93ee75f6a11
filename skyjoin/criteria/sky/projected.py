"""Rows within a projected distance, such as 50 kpc, at the redshift of one of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin import angles
from skyjoin.criteria.contract import AddedColumn, Search
from skyjoin.criteria.sky import cosmology, motion_choice
from skyjoin.criteria.sky.base import Separation
from skyjoin.criteria.sky.cosmology import MOST_REDSHIFT, Cosmology
from skyjoin.criteria.sky.motion import Motion
from skyjoin.criteria.sky.scored import Scored
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.columns import Measure
from skyjoin.geometry.sky.finder import Finder
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import ERRORS, Settings

_DISTANCE_KPC = "distance_kpc"
"""A row's angular diameter distance. It is NaN where the row has no positive redshift."""


@plan_value
class WithinProjectedDistance(Scored):
    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...]
    radius_kpc: float
    cosmology: Cosmology
    redshifts: tuple[str | None, ...]
    """Each side's column. Both have one only if a table is matched with itself."""
    scaled: tuple[int, ...]
    """The sides at whose redshift an angle becomes a distance. In a group, either row's will do."""

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        has_redshift = any(side.redshift for side in settings.inputs)
        return bool(has_redshift or settings.cosmology or angles.in_kpc(settings.radius or "") is not None)

    @classmethod
    def check(cls, settings: Settings) -> None:
        if angles.in_kpc(settings.radius or "") is None:
            raise UsageError(
                "--redshift and --cosmology need a radius in pc, kpc or Mpc, as in --radius 50kpc."
            )
        if not any(side.redshift for side in settings.inputs):
            raise UsageError(f"--radius {settings.radius} needs redshifts. Give --redshift COLUMN.")
        has_sizes = any(getattr(side, name) for side in settings.inputs for name in (*ERRORS, "semiaxes"))
        if has_sizes or settings.sigma is not None:
            raise UsageError("A radius at a redshift takes no errors, --sigma or --semiaxes.")
        super().check(replace(settings, radius=None))

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        finders = list(map(Finder, sources, settings.inputs, digits))
        for site in (finder.site() for finder in finders):
            if site.body == "ground":
                raise UsageError(f"--redshift is for the sky, and {site.name} has longitudes and latitudes.")
        redshifts = _redshift_columns(finders)
        scaled = tuple(side for side in (LEFT, RIGHT) if redshifts[side])
        return cls(
            search,
            Separation(),
            motion_choice.motions_of(settings, finders),
            angles.in_kpc(str(settings.radius)) or 0.0,
            Cosmology.named(settings.cosmology or cosmology.DEFAULT),
            redshifts,
            scaled if settings.command == "group" else scaled[:1],
        )

    @property
    def score_name(self) -> str:
        return "sep_kpc"

    def added_columns(self) -> list[AddedColumn]:
        separation, score = super().added_columns()
        return [separation, score._replace(unit="kpc")]

    def note(self, side: int) -> str:
        own = f"; redshift {self.redshifts[side]}, in {self.cosmology.name}" if side in self.scaled else ""
        return super().note(side) + own

    def columns(self, side: int) -> list[str]:
        return [*super().columns(side), *filter(None, [self.redshifts[side]])]

    def read(self, side: int, block: Block, located: Located) -> Located:
        located, column = super().read(side, block, located), self.redshifts[side]
        if column is None:
            return located
        reader = Reader(block, located.faults)
        redshifts = reader.degrees(Measure(column, None, 1), np.nan)
        problem = f"is above {MOST_REDSHIFT}, and so no redshift. If it stands for none, give --null"
        reader.reject(redshifts > MOST_REDSHIFT, column, problem)
        is_usable = (redshifts > 0) & (redshifts <= MOST_REDSHIFT)
        distances_kpc = self.cosmology.angular_diameter_distances_kpc(np.where(is_usable, redshifts, np.nan))
        remarks = {"with no positive redshift, which match nothing": ~is_usable}
        return located.extended({_DISTANCE_KPC: distances_kpc}, reader.faults, remarks)

    def reach_deg(self, side: int, rows: Rows) -> Reach:
        if side not in self.scaled:
            return 0.0
        return np.asarray(np.nan_to_num(np.degrees(self.radius_kpc / rows[_DISTANCE_KPC])).clip(0, 180))

    def greatest_reach_deg(self, side: int) -> float | None:
        return None if side in self.scaled else 0.0

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        sides = (left, right)
        reaches = [self.reach_deg(side, rows) for side, rows in enumerate(sides)]
        a, b = np.broadcast_to(reaches[LEFT], len(left)), np.broadcast_to(reaches[RIGHT], len(right))
        nearby = self.pairs_within(sides, reaches, lambda i, j: np.maximum(a[i], b[j]))
        return self.rescored(sides, nearby, self.radius_kpc)

    def scores(self, sides: Sequence[Rows], pairs: Pairs, ends: Sequence[np.ndarray]) -> np.ndarray:
        """A pair is NaN, and so no match, if one of its rows lacks the redshift that it needs."""
        distances_kpc = {
            side: sides[side][_DISTANCE_KPC][pairs[side]] for side in (LEFT, RIGHT) if self.redshifts[side]
        }
        scale_kpc = np.min([distances_kpc[side] for side in self.scaled], axis=0)
        lacks_redshift = np.isnan(list(distances_kpc.values())).any(axis=0)
        return np.where(lacks_redshift, np.nan, np.radians(pairs.score) * scale_kpc)


def _redshift_columns(finders: Sequence[Finder]) -> tuple[str | None, ...]:
    """A name that is given for both inputs means the one input that has such a column."""
    wanted = [finder.given.redshift for finder in finders]
    if wanted[LEFT] and wanted[LEFT] == wanted[RIGHT]:
        name = str(wanted[LEFT])
        has_it = [name.lower() in map(str.lower, finder.source.schema.names) for finder in finders]
        if any(has_it):
            wanted = [name if has else None for has in has_it]
    columns = tuple(
        finder.numbers(name, "redshift") if name else None
        for finder, name in zip(finders, wanted, strict=True)
    )
    is_one_column = finders[LEFT].source is finders[RIGHT].source and columns[LEFT] == columns[RIGHT]
    if all(columns) and not is_one_column:
        raise UsageError(
            "Both inputs have redshifts. Say at which the radius is measured: give only --redshift1 or "
            "only --redshift2."
        )
    return columns
