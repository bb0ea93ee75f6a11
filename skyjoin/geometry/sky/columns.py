"""Which columns give a catalog's positions, and in which units."""

from collections.abc import Mapping

import msgspec

from skyjoin.geometry.edges import EdgeRule
from skyjoin.geometry.sky import bodies
from skyjoin.io.columns import crs


class Measure(msgspec.Struct, frozen=True):
    """A column and its unit."""

    column: str
    unit: str | None
    """None for a position whose unit nobody stated: degrees, or hours for sexagesimal RA."""
    per_degree: float
    fractions: tuple[str, ...] = ()
    """The columns of its minutes and seconds, if they have their own."""
    sign: str | None = None
    half: int | None = None
    """Which of two angles in the column it is."""
    parts_per_whole: tuple[float, ...] = ()
    """How many of each of the `fractions` make one of its unit."""

    @property
    def names(self) -> list[str]:
        return [*filter(None, [self.sign]), self.column, *self.fractions]

    @property
    def is_plain(self) -> bool:
        return not self.fractions and self.half is None


class SkyColumns(msgspec.Struct, frozen=True, tag=True):
    position: tuple[Measure, Measure] | str
    """Two angles, or a column of shapes."""
    galactic: bool = False
    frame: str | None = None
    """Any other that is not ICRS, as in `celestial_frames`."""
    equinox: str | None = None
    """A column that gives each row's, which must be J2000."""
    crs: str | None = None
    """Of a column of shapes, or of those that a stored table was made from."""
    to_crs: str | None = None
    """The other side's, if that has another datum."""
    map_crs: str | None = None
    """That of shapes which are not in degrees east and north. They are read into `crs`, on the same datum."""
    points_only: bool = True
    edges: EdgeRule = EdgeRule()
    make_valid: bool = True
    """Whether an invalid shape with straight edges is repaired, and not malformed."""
    body: bodies.Body = "sky"
    most_ra_deg: int | None = 720
    """A larger one is a fill value such as -999, or a sum in a last row."""
    unused_shapes: str | None = None
    """A column of shapes that the file has besides, where no option chose. What takes shapes takes those."""

    @property
    def names(self) -> list[str]:
        own = (
            [self.position]
            if isinstance(self.position, str)
            else [name for one in self.position for name in one.names]
        )
        return [*own, self.equinox] if self.equinox else own

    def doubt(self, counts: Mapping[str, int], digit: str) -> str | None:
        """Why a match may have found nothing. `counts` are the side's, from `Sky.counts`."""
        if isinstance(self.position, str) or self.position[0].unit or not counts.get("placed"):
            return None
        units = [unit for unit in ("hour", "rad") if not counts.get(f"beyond_{unit}")]
        advice = " or ".join(f"--ra-unit{digit} {unit}" for unit in units)
        return f"its angles are all so small that they may not be degrees: try {advice}" if units else None

    def __str__(self) -> str:
        converted = f", converted from {self.frame}" if self.frame else ""
        if isinstance(self.position, str):
            source, target = self.map_crs or self.crs, self.to_crs or self.crs
            if source and target and source != target:
                converted += f", {crs.describe_conversion(source, target)}"
            return f"{'points' if self.points_only else 'shapes'} in {self.position}{converted}"
        each = (" ".join(one.names) + (f" ({one.unit})" if one.unit else "") for one in self.position)
        where = ", ".join(dict.fromkeys(each))
        unused = f", not the shapes in {self.unused_shapes} (--geom)" if self.unused_shapes else ""
        galactic = ", galactic" if self.galactic else ""
        return f"position {where}{galactic}{converted}{unused}"
