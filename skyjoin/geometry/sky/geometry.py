"""The sky: positions in degrees, and HEALPix cells."""

from collections.abc import Sequence

import msgspec
import numpy as np

from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import positions
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.columns import celestial_frames
from skyjoin.io.sources.blocks import Block
from tiler import healpix
from tiler.placement import Placement

# Cells stay this many orders coarser than the reach, or most rows would be copied.
_ORDERS_ABOVE_REACH = 1
_FINEST_CELL_ORDER = 22


class Sky:
    def __init__(self, sides: Sequence[SkyColumns]) -> None:
        self._sides = sides

    def locate(self, side: int, block: Block) -> Located:
        return positions.locate(block, self._sides[side])

    def aligned(self, side: int, located: Located) -> Located:
        own, lon, lat = self._sides[side], located.positions["ra"], located.positions["dec"]
        if own.frame:
            ra, dec = celestial_frames.to_icrs(lon, lat, own.frame)
        elif own.galactic and not all(columns.galactic for columns in self._sides):
            ra, dec = positions.from_galactic(lon, lat)
        else:
            return located
        return located._replace(positions=located.positions | {"ra": ra, "dec": dec})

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

    def counts(self, rows: Rows) -> dict[str, int]:
        greatest_ra = rows["ra"].max(initial=0)
        beyond_radians = greatest_ra > 2 * np.pi or np.abs(rows["dec"]).max(initial=0) > 2 * np.pi
        return {"placed": len(rows), "beyond_hour": int(greatest_ra > 24), "beyond_rad": int(beyond_radians)}

    def coordinates(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return rows["ra"], rows["dec"]

    def are_points(self, rows: Rows) -> np.ndarray:
        return np.ones(len(rows), bool)
