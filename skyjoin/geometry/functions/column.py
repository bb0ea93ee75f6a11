"""The shapes of a batch of rows, between one function and the next."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from joiner import wkb_records
from skyjoin import arrays
from skyjoin.geometry.functions.reading import Surface
from skyjoin.geometry.plane import antimeridian


class WrongShapeError(ValueError):
    """Its arguments are the first row that is at fault, and what is wrong there."""


class ShapeColumn:
    """Valid shapes in two dimensions, each of which may serve several rows, as one side's do in a join.

    Row `r` has the shape at `places[r]`. Every other array here has one item for each shape.
    """

    def __init__(self, wkb: pa.Array, places: np.ndarray, surface: Surface) -> None:
        """`wkb` is little-endian, and null for a missing shape."""
        self.wkb, self.places, self.surface = wkb, places, surface

    @classmethod
    def of(cls, geometries: np.ndarray, places: np.ndarray, surface: Surface) -> "ShapeColumn":
        wkb = shapely.to_wkb(geometries, output_dimension=2, byte_order=1)
        column = cls(pa.array(wkb, pa.large_binary()), places, surface)
        column.geometries = geometries
        return column

    @cached_property
    def geometries(self) -> np.ndarray:
        return np.asarray(shapely.from_wkb(arrays.numbers(self.wkb)))

    def geometries_at(self, places: np.ndarray) -> np.ndarray:
        """Some of the shapes as shapely objects, which are not made for the others."""
        distinct, again = np.unique(places, return_inverse=True)
        return np.asarray(shapely.from_wkb(arrays.numbers(self.wkb.take(distinct)))[again])

    @cached_property
    def buffers(self) -> tuple[np.ndarray, np.ndarray]:
        """The bytes and offsets of the WKB, where a missing shape has no bytes."""
        return arrays.bytes_and_offsets(self.wkb.fill_null(b"") if self.wkb.null_count else self.wkb)

    @cached_property
    def are_missing(self) -> np.ndarray:
        return arrays.flags(self.wkb.is_null())

    @cached_property
    def xy(self) -> np.ndarray:
        """Of shape (2, shapes). NaN for anything but a single point."""
        return wkb_records.coordinates_of_points(*self.buffers)

    @cached_property
    def are_points(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.xy[0]))

    @cached_property
    def are_extended(self) -> np.ndarray:
        """Which shapes are more than a single point: neither that, nor missing, nor empty."""
        # No shape with a vertex is as short as an empty one, which has no empty members here.
        return np.asarray(np.diff(self.buffers[1]) > wkb_records.POINT_BYTES)

    @property
    def have_positions(self) -> np.ndarray:
        return np.asarray(self.are_points | self.are_extended)

    def bounds(self) -> np.ndarray:
        """Of shape (4, shapes): the least x and y, and then the greatest."""
        bounds = np.concatenate([self.xy, self.xy])
        if self.are_extended.any():
            bounds[:, self.are_extended] = shapely.bounds(self.geometries[self.are_extended]).T
        return bounds

    def extended_wkb(self) -> pa.Array:
        """As the kernels take it: with no bytes for a point, or for a shape with no position."""
        data, offsets = self.buffers
        return arrays.slices(data, offsets[:-1], np.where(self.are_extended, offsets[1:], offsets[:-1]))

    def on(self, surface: Surface) -> "ShapeColumn":
        """The same coordinates, taken to be on that surface."""
        return ShapeColumn(self.wkb, self.places, surface)

    def replaced(self, chosen: np.ndarray, geometries: np.ndarray) -> "ShapeColumn":
        """With other geometries for the shapes that are flagged."""
        new = pa.array(shapely.to_wkb(geometries, output_dimension=2, byte_order=1), pa.large_binary())
        return ShapeColumn(pc.replace_with_mask(self.wkb, chosen, new), self.places, self.surface)

    def within_one_turn(self) -> "ShapeColumn":
        """With longitudes within ±180°, so that those from 0° to 360° meet the others."""
        if not self.surface.on_globe:
            return self
        west, _, east, _ = self.bounds()
        are_beyond = np.maximum(-west, east) > 180 + antimeridian.SLACK_DEG
        if not are_beyond.any():
            return self
        return self.replaced(are_beyond, antimeridian.wrapped(self.geometries[are_beyond]))

    def wkb_by_row(self) -> pa.Array:
        return arrays.copy_rows(self.wkb, self.places)

    def by_row(self, numbers: np.ndarray) -> pa.Array:
        """A number for each shape, as a column. It is missing for a missing shape, and for NaN."""
        return pa.array(np.where(self.are_missing, np.nan, numbers)[self.places], from_pandas=True)

    def refuse(self, are_wrong: np.ndarray, problem: str) -> None:
        """Raise for the first row whose shape is flagged, if there is one."""
        if are_wrong.any():
            self.refuse_rows(are_wrong[self.places], problem)

    def refuse_rows(self, are_wrong: np.ndarray, problem: str) -> None:
        if are_wrong.any():
            row = int(np.argmax(are_wrong))
            [shape] = self.geometries_at(self.places[row : row + 1])
            raise WrongShapeError(row, f"{_start_of(shape)} {problem}")


def _start_of(shape: shapely.Geometry, length: int = 60) -> str:
    text = str(shapely.to_wkt(shape))
    return text if len(text) <= length else f"{text[:length]}..."
