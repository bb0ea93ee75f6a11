"""Print each ROW as TILE, UID, ROW, once for each tile that it reaches."""

import argparse
import os
import sys
from typing import NoReturn

import numpy as np
import pyarrow as pa

from joiner.boxes import Boxes
from joiner.plane import in_reach
from skyjoin.angles import parse_placeless_angle
from skyjoin.errors import UsageError
from skyjoin.hadoopgis import command, lines, margins, positions
from skyjoin.hadoopgis.tile_names import TileNames
from tiler import grid, healpix

# The flags, the environment variable that stands for them when there is no argument, and the help.
_GRID_FLAGS = {
    "min_x": ("-w", "--min-x", "west", "the grid's least x"),
    "min_y": ("-s", "--min-y", "south", "the grid's least y"),
    "max_x": ("-e", "--max-x", "east", "the grid's greatest x"),
    "max_y": ("-n", "--max-y", "north", "the grid's greatest y"),
    "x_split": ("-x", "--x-split", "xsplit", "the number of tiles along x"),
    "y_split": ("-y", "--y-split", "ysplit", "the number of tiles along y"),
    "geom": ("-g", "--geom", "stgid", "the field of the WKT, from 1"),
}
_UID_VARIABLE = "stuid"
_SKY_FLAGS = ("healpix", "ra", "dec")
# Each order past the one that suits the margin makes four times as many copies.
_MAX_ORDERS_TOO_FINE = 3


class _Grid:
    def __init__(self, options: argparse.Namespace) -> None:
        self.edges = [_edges(options, axis) for axis in "xy"]
        self.field = command.whole_number(options.geom, "--geom")
        given = None if options.margin is None else command.finite_number(options.margin, "--margin", least=0)
        self.margin = _margin(given, margins.of_grid(self.edges))
        self.names = TileNames(*self.edges)

    def positions(self, block: lines.Lines) -> positions.Positions:
        return positions.on_plane(block, self.field)

    def cells(self, bounds: np.ndarray) -> grid.Copies:
        # The outer tiles are unbounded, and the allowance for rounding would grow with a far coordinate.
        least, greatest = (np.array([[axis[end]] for axis in self.edges]) for end in (0, -1))
        boxes = Boxes(bounds[:2].clip(least, greatest), bounds[2:].clip(least, greatest))
        return grid.grid_cells(self.edges[0], self.edges[1], *in_reach(boxes, self.margin))


class _Pixels:
    def __init__(self, options: argparse.Namespace) -> None:
        self.order = command.whole_number(options.healpix, "--healpix", 0, healpix.FINEST_ORDER)
        self.fields = command.whole_number(options.ra, "--ra"), command.whole_number(options.dec, "--dec")
        given_deg = (
            None if options.margin is None else parse_placeless_angle(options.margin, "--margin").degrees
        )
        self.margin_deg = _margin(given_deg, margins.of_pixels_deg(self.order))
        suitable = max(int(healpix.margin_order(self.margin_deg)), 0)
        if self.order > suitable + _MAX_ORDERS_TOO_FINE:
            raise UsageError(
                f"--margin {options.margin} would copy each row to thousands of pixels this small. "
                f"Use --healpix {suitable} or less."
            )

    def positions(self, block: lines.Lines) -> positions.Positions:
        return positions.on_sky(block, *self.fields)

    def cells(self, ra_dec_deg: np.ndarray) -> grid.Copies:
        return grid.pixel_cells(self.order, ra_dec_deg[0], ra_dec_deg[1], self.margin_deg)

    def names(self, cells: np.ndarray) -> pa.Array:
        return pa.array(cells).cast(pa.large_string()).cast(pa.large_binary())


def _margin(given: float | None, default: float) -> float:
    """Only 0 goes below the default, since resque counts on that without being told."""
    return 0.0 if given == 0 else max(given or 0.0, default)


def main() -> NoReturn:
    parser = argparse.ArgumentParser("hgtiler", description=__doc__)
    parser.add_argument("-u", "--uid", metavar="N", help="the field of the row's id, from 1")
    parser.add_argument(
        "--margin",
        help="reach at least this far: the distance of the later join. Default: a hundredth of a tile",
    )
    plane = parser.add_argument_group("on the plane")
    for short, long, _, meaning in _GRID_FLAGS.values():
        plane.add_argument(short, long, metavar="N", help=meaning)
    sky = parser.add_argument_group("on the sky")
    sky.add_argument("--healpix", metavar="ORDER", help="tile by the nested HEALPix pixels of this order")
    sky.add_argument("--ra", metavar="N", help="the field of RA in degrees")
    sky.add_argument("--dec", metavar="N", help="the field of Dec in degrees")
    if not sys.argv[1:]:
        variables = {name: os.environ.get(variable) for name, (_, _, variable, _) in _GRID_FLAGS.items()}
        parser.set_defaults(uid=os.environ.get(_UID_VARIABLE), **variables)
    command.run(parser, _tile)


def _tile(options: argparse.Namespace) -> None:
    tiling = _tiling(options)
    uid_field = command.whole_number(options.uid, "--uid")
    unplaced = repaired = 0
    for block in map(lines.Lines.without_blanks, lines.read_blocks(sys.stdin.buffer)):
        uids, found = block.field(uid_field, "the UID"), tiling.positions(block)
        unplaced += len(block) - len(found.rows)
        repaired += found.repaired_count
        for placed, cells in tiling.cells(found.coordinates):
            rows = found.rows[placed]
            for run in lines.printable_runs((block.text, rows)):
                lines.write(
                    tiling.names(cells[run]), b"\t", uids.take(rows[run]), b"\t", block.text.take(rows[run])
                )
    if unplaced:
        command.warn(f"rows with no position, which match nothing: {unplaced:,}")
    if repaired:
        command.warn(f"invalid shapes, which are tiled and compared as repaired: {repaired:,}")


def _tiling(options: argparse.Namespace) -> _Grid | _Pixels:
    given = {name for name, value in vars(options).items() if value is not None}
    on_sky = not given.isdisjoint(_SKY_FLAGS)
    if on_sky and not given.isdisjoint(_GRID_FLAGS):
        raise UsageError("give either --healpix, --ra and --dec, or the flags of a planar grid.")
    if missing := [name for name in ("uid", *(_SKY_FLAGS if on_sky else _GRID_FLAGS)) if name not in given]:
        flags = ", ".join("--" + name.replace("_", "-") for name in missing)
        variables = " ".join([*(variable for _, _, variable, _ in _GRID_FLAGS.values()), _UID_VARIABLE])
        hint = "" if sys.argv[1:] else f" With no arguments, these variables must be set: {variables}."
        raise UsageError(f"missing {flags}.{hint}")
    return _Pixels(options) if on_sky else _Grid(options)


def _edges(options: argparse.Namespace, axis: str) -> np.ndarray:
    least, greatest = (
        command.finite_number(getattr(options, f"{end}_{axis}"), f"--{end}-{axis}") for end in ("min", "max")
    )
    if not -1e300 < least < greatest < 1e300:
        raise UsageError(
            f"--min-{axis} {least:g} must be below --max-{axis} {greatest:g}, and both within ±1e300."
        )
    count = command.whole_number(getattr(options, f"{axis}_split"), f"--{axis}-split")
    return grid.even_edges(least, greatest, count)
