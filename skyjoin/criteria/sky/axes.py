"""An ellipse for each row, from options whose values are constants, columns or expressions."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from skyjoin import angles
from skyjoin.criteria.sky.amounts import RowAmount
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.finder import Finder
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.sources.blocks import Block
from skyjoin.io.statistics import Statistics
from skyjoin.settings import ERRORS, flag_of

Amount = RowAmount | float
"""Each row's own, or a constant. Angles are in degrees."""


class Ellipses(NamedTuple):
    major_deg: np.ndarray
    minor_deg: np.ndarray
    pa_deg: np.ndarray

    def off_axis(self, bearing_deg: np.ndarray) -> np.ndarray:
        """A bearing's angle from the major axis, in radians."""
        return np.asarray(np.radians(bearing_deg - self.pa_deg))


class Axes(msgspec.Struct, frozen=True):
    form: Literal["circle", "ellipse", "radec"]
    amounts: tuple[Amount, ...]
    """A radius; two semi-axes and a position angle; or the errors in RA and Dec, and their correlation."""

    @property
    def columns(self) -> list[str]:
        return [name for amount in self.amounts if isinstance(amount, RowAmount) for name in amount.columns]

    @property
    def greatest_deg(self) -> float | None:
        """Of any row's major semi-axis. None if only the rows can tell."""
        sizes = [amount for amount in self.amounts[:2] if not isinstance(amount, RowAmount)]
        if len(sizes) < len(self.amounts[:2]):
            return None
        return math.hypot(*sizes) if self.form == "radec" else max(sizes)

    def greatest_in_groups_deg(self, statistics: Statistics) -> np.ndarray:
        """The same for each unread group of rows. It is NaN where statistics cannot tell."""
        sizes = np.full((len(self.amounts[:2]), len(statistics)), np.nan)
        for place, amount in enumerate(self.amounts[:2]):
            if not isinstance(amount, RowAmount):
                sizes[place] = amount
            elif amount.option is None:
                sizes[place] = np.abs(statistics.numbers(amount.text)).max(axis=0) / amount.per_degree
        return np.asarray(np.hypot(*sizes) if self.form == "radec" else sizes.max(axis=0))

    def values(self, reader: Reader, noun: str) -> np.ndarray:
        """Each amount for each row, with NaN for a blank."""
        found = np.empty((len(self.amounts), len(reader.block)))
        for place, amount in enumerate(self.amounts):
            found[place] = amount.degrees(reader) if isinstance(amount, RowAmount) else amount
            if isinstance(amount, RowAmount) and place < 2:
                amount.reject(reader, found[place] < 0, f"is a negative {noun}")
            elif isinstance(amount, RowAmount) and self.form == "radec":
                amount.reject(reader, np.abs(found[place]) > 1, "is no correlation from -1 to 1")
        found[:2] = np.maximum(found[:2], 0)
        return found

    def carried(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that travel with the rows. An ellipse with no angle is the circle around it."""
        if self.form == "circle":
            return {"major": values[0]} if self.columns else {}
        first, second, third = values
        if self.form == "radec":
            correlation = np.clip(np.nan_to_num(third), -1, 1)
            covariance, half_difference = correlation * first * second, (second**2 - first**2) / 2
            major = np.sqrt((first**2 + second**2) / 2 + np.hypot(half_difference, covariance))
            minor = first * second * np.sqrt(1 - correlation**2) / np.where(major > 0, major, 1)
            pa_deg = np.degrees(np.arctan2(covariance, half_difference)) / 2
        else:
            major = np.maximum(first, second)
            minor = np.where(np.isnan(third), major, np.minimum(first, second))
            pa_deg = np.nan_to_num(third) + 90 * (second > first)
        return {"major": major, "minor": minor, "major_pa": pa_deg}

    def read(self, block: Block, located: Located, noun: str, unknown_deg: float | None) -> Located:
        """The located rows with their ellipses. One with no second semi-axis, or no angle, is a circle.

        A row of unknown size gets the radius `unknown_deg`. Without one, the row is malformed.
        """
        reader = Reader(block, located.faults)
        values = self.values(reader, noun)
        is_blank = np.isnan(values)
        needed_count = 2 if self.form == "radec" else 1
        is_unknown = is_blank[:needed_count].any(axis=0)
        for amount, lacks_it in zip(self.amounts[:needed_count], is_blank, strict=False):
            if unknown_deg is None and isinstance(amount, RowAmount):
                problem = f"is a blank {noun}. Give --radius, and such rows are matched within it"
                amount.reject(reader, lacks_it & located.present, problem)
        values[1:2] = np.where(is_blank[1:2], values[0], values[1:2])
        values[:2, is_unknown] = unknown_deg or 0.0
        values[2:, is_unknown] = 0.0
        remarks = {
            f"with a blank {noun}, matched within the radius": is_unknown,
            "with a blank minor axis, angle or correlation": is_blank.any(axis=0) & ~is_unknown,
        }
        return located.extended(self.carried(values), reader.faults, remarks)

    def majors_deg(self, rows: Rows) -> Reach:
        is_constant = self.form == "circle" and not self.columns
        return self.greatest_deg or 0.0 if is_constant else rows["major"]

    def of(self, rows: Rows, places: np.ndarray) -> Ellipses:
        major = np.broadcast_to(self.majors_deg(rows), len(rows))[places]
        if self.form == "circle":
            return Ellipses(major, major, np.zeros(len(places)))
        return Ellipses(major, rows["minor"].take(places), rows["major_pa"].take(places))


def errors_of(finder: Finder) -> Axes | None:
    given = finder.given
    if len(named := [name for name in ERRORS if getattr(given, name) is not None]) > 1:
        raise UsageError(f"Give only one of {' and '.join(flag_of(name) + finder.digit for name in named)}.")
    if given.err_ellipse:
        return ellipses_of(finder, given.err_ellipse, "err-ellipse")
    if given.err_radec:
        sizes = (_size(finder, text, "err-radec") for text in given.err_radec[:2])
        return Axes(
            "radec", (*sizes, _correlation(finder, given.err_radec[2]) if given.err_radec[2:] else 0.0)
        )
    return None if given.err is None else ellipses_of(finder, [given.err], "err")


def ellipses_of(finder: Finder, texts: Sequence[str], option: str) -> Axes:
    sizes = tuple(_size(finder, text, option) for text in texts[:2])
    if len(texts) == 2:
        raise UsageError(f"--{option}{finder.digit} needs a position angle after its two semi-axes.")
    if len(texts) == 1:
        return Axes("circle", sizes)
    constant = angles.in_degrees(texts[2], "deg")
    return Axes("ellipse", (*sizes, _amount(finder, texts[2], option, "deg", lambda: constant)))


def _amount(
    finder: Finder, text: str, option: str, unit: str | None, constant: Callable[[], float | None]
) -> Amount:
    value = None if text in finder.source.schema.names else constant()
    return RowAmount.angle(finder, text, option, unit) if value is None else value


def _size(finder: Finder, text: str, option: str) -> Amount:
    def constant() -> float | None:
        return (
            angles.parse_angle(text, f"--{option}{finder.digit}").degrees if angles.is_angle(text) else None
        )

    return _amount(finder, text, option, None, constant)


def _correlation(finder: Finder, text: str) -> Amount:
    constant = None if text in finder.source.schema.names else angles.in_degrees(text, "deg")
    if constant is None:
        return RowAmount.number(finder, text, "err-radec")
    if abs(constant) > 1:
        raise UsageError(f"--err-radec{finder.digit}: the correlation {text} must be from -1 to 1.")
    return constant
