"""The sky: positions in degrees, and HEALPix cells."""

from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np

from joiner import sphere
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import extents, positions
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.columns import celestial_frames, crs
from skyjoin.io.sources.blocks import Block
from skyjoin.io.statistics import Statistics
from tiler import healpix
from tiler.placement import Placement

# Cells stay this many orders coarser than the reach, or most rows would be copied.
_ORDERS_ABOVE_REACH = 1
_FINEST_CELL_ORDER = 22
# A direction is converted by converting a point so far along it.
_STEP_DEG = 1e-3


def conversion_of(columns: SkyColumns, to_icrs: bool) -> crs.Conversion | None:
    """None if there is nothing to do. Galactic positions are left as they are unless `to_icrs`."""
    if columns.frame:
        return partial(celestial_frames.to_icrs, frame=columns.frame)
    if columns.crs and columns.to_crs:
        return crs.conversion(columns.crs, columns.to_crs)
    return positions.from_galactic if columns.galactic and to_icrs else None


def equatorial(columns: object, located: Located) -> tuple[np.ndarray, np.ndarray]:
    assert isinstance(columns, SkyColumns)
    ra, dec = located.positions["ra"], located.positions["dec"]
    return convert(ra, dec) if (convert := conversion_of(columns, to_icrs=True)) else (ra, dec)


class Sky:
    def __init__(self, sides: Sequence[SkyColumns]) -> None:
        self._sides = sides

    def locate(self, side: int, block: Block) -> Located:
        return positions.locate(block, self._sides[side])

    def aligned(self, side: int, located: Located) -> Located:
        given = located.positions
        if not (convert := self._to_shared_frame(side)):
            return located
        if "wkb" in given:
            from skyjoin.geometry.sky import shapes

            new = shapes.converted(given, convert)
        else:
            new = dict(zip(("ra", "dec"), convert(given["ra"], given["dec"]), strict=True))
        for name in (name for name in given if name.endswith("_pa")):
            ahead = sphere.moved_towards(given["ra"], given["dec"], _STEP_DEG, given[name])
            new[name] = sphere.bearing_deg(new["ra"], new["dec"], *convert(*ahead))
        is_lost = ~np.isfinite(new["ra"])
        faults = dict.fromkeys(np.flatnonzero(is_lost).tolist(), "the position cannot be reprojected")
        new |= {name: np.where(is_lost, 0, new[name]) for name in ("ra", "dec")}
        new["ra"] = new["ra"] % 360 % 360
        return located._replace(positions=given | new, faults=faults | located.faults)

    def _to_shared_frame(self, side: int) -> crs.Conversion | None:
        return conversion_of(self._sides[side], to_icrs=not all(columns.galactic for columns in self._sides))

    def as_points(self, side: int, block: Block) -> tuple[np.ndarray, np.ndarray]:
        own = self._sides[side]
        assert not isinstance(own.position, str)
        ra, dec = positions.Reader(block, {}).angles(*own.position)
        if convert := conversion_of(own, to_icrs=True):
            is_placed = np.isfinite(ra + dec) & (np.abs(dec) <= 90)
            ra, dec = np.where(is_placed, convert(*np.where(is_placed, (ra, dec), 0)), np.nan)
        return ra, dec

    def divide(self, samples: Sequence[tuple[Rows, Reach]], weights: np.ndarray, target: float) -> bytes:
        pixels = np.concatenate([healpix.finest_pixels(rows["ra"], rows["dec"]) for rows, _ in samples])
        reach_deg = sum(np.median(reach) for rows, reach in samples if len(rows))
        max_order = min(int(healpix.margin_order(reach_deg)) - _ORDERS_ABOVE_REACH, _FINEST_CELL_ORDER)
        tiling = healpix.HealpixTiling.balanced(pixels, weights, target, max_order)
        return msgspec.json.encode(tiling.starts.tolist())

    def tiling(self, cells: bytes) -> healpix.HealpixTiling:
        return healpix.HealpixTiling(np.array(msgspec.json.decode(cells)))

    def place(self, tiling: healpix.HealpixTiling, rows: Rows, reach: Reach) -> Placement:
        return tiling.place(healpix.finest_pixels(rows["ra"], rows["dec"]), reach)

    def may_reach(
        self, side: int, statistics: Statistics, own_reach: Reach, partners: Rows, reach: Reach
    ) -> np.ndarray:
        discs = extents.Discs(partners["ra"], partners["dec"], reach)
        return extents.may_reach(self._sides[side], self._to_shared_frame(side), statistics, own_reach, discs)

    def counts(self, rows: Rows) -> dict[str, int]:
        greatest_ra = rows["ra"].max(initial=0)
        beyond_radians = greatest_ra > 2 * np.pi or np.abs(rows["dec"]).max(initial=0) > 2 * np.pi
        return {"placed": len(rows), "beyond_hour": int(greatest_ra > 24), "beyond_rad": int(beyond_radians)}

    def coordinates(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return rows["ra"], rows["dec"]

    def are_points(self, rows: Rows) -> np.ndarray:
        return np.asarray(rows["cap_deg"] == 0) if "cap_deg" in rows else np.ones(len(rows), bool)
