"""The sky: positions in degrees, and HEALPix cells."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec
import numpy as np

from joiner import sphere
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
# A direction is converted by converting a point so far along it.
_STEP_DEG = 1e-3
_Conversion = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Sky:
    def __init__(self, sides: Sequence[SkyColumns]) -> None:
        self._sides = sides

    def locate(self, side: int, block: Block) -> Located:
        return positions.locate(block, self._sides[side])

    def aligned(self, side: int, located: Located) -> Located:
        own, given = self._sides[side], located.positions
        if own.frame:
            convert: _Conversion = partial(celestial_frames.to_icrs, frame=own.frame)
        elif own.galactic and not all(columns.galactic for columns in self._sides):
            convert = positions.from_galactic
        else:
            return located
        ra, dec = convert(given["ra"], given["dec"])
        turned = {
            name: sphere.bearing_deg(
                ra, dec, *convert(*sphere.moved_towards(given["ra"], given["dec"], _STEP_DEG, angles))
            )
            for name, angles in given.items()
            if name.endswith("_pa")
        }
        return located._replace(positions=given | turned | {"ra": ra, "dec": dec})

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
