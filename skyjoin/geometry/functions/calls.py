"""Working out the part of an expression's tree that is about shapes. They keep their surface throughout."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import shapely

from skyjoin import arrays
from skyjoin.expressions import shapes
from skyjoin.expressions.shapes import UnusableShapeError
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.expressions.truth import as_condition
from skyjoin.expressions.values import OperandError, Value, is_condition
from skyjoin.geometry.functions import constructions, measures, parsing, points
from skyjoin.geometry.functions.column import ShapeColumn, WrongShapeError
from skyjoin.geometry.functions.reading import ShapeReading, common_surface
from skyjoin.geometry.plane.columns import cannot_be_degrees
from skyjoin.io.columns import crs
from skyjoin.wording import count_of

_FUNCTIONS: dict[str, Callable[..., pa.Array | ShapeColumn]] = {
    "st_area": measures.area,
    "st_length": measures.length,
    "st_perimeter": measures.perimeter,
    "st_x": partial(measures.coordinate, 0),
    "st_y": partial(measures.coordinate, 1),
    "st_distance": measures.distance,
    "st_centroid": constructions.centroid,
    "st_convexhull": constructions.convex_hull,
    "st_closestpoint": constructions.closest_point,
    "st_intersection": partial(constructions.overlay, shapely.intersection),
    "st_difference": partial(constructions.overlay, shapely.difference),
    shapes.TO_UNITE: ShapeColumn.within_one_turn,
}
_NEED_NO_UNIT = ("st_x", "st_y")


class Calls:
    """For one batch of `rows`. `value_of` works out any other node, and `reading_at` says how to read it."""

    def __init__(
        self,
        reading_at: Callable[[Node], ShapeReading],
        value_of: Callable[[Node], Value],
        rows: int,
    ) -> None:
        self._reading_at, self._value_of, self._rows = reading_at, value_of, rows

    def value(self, node: Node) -> pa.Array:
        result = self._result(node)
        return result.wkb_by_row() if isinstance(result, ShapeColumn) else result

    def _result(self, node: Node) -> pa.Array | ShapeColumn:
        try:
            return self._chosen(node) if shapes.choices_of(node) else self._called(node)
        except WrongShapeError as error:
            row, problem = error.args
            raise UnusableShapeError(f"{_name_of(node)}: {problem}.", row) from None

    def _called(self, call: Node) -> pa.Array | ShapeColumn:
        name = str(call.value)
        if name == shapes.POINT:
            made = points.of_call(call, self._reading_at(call), self._value_of, self._rows)
            _refuse_unmeasurable(made, call)
            return made
        count = shapes.FUNCTIONS[name].arguments
        if len(call.operands) != count:
            raise ExpressionError(f"{name} takes {count_of(count, 'argument')}.", call.position)
        operands = _on_one_surface([self._shapes(operand, call) for operand in call.operands])
        if name not in _NEED_NO_UNIT:
            for operand in operands:
                _refuse_unmeasurable(operand, call)
        # Coordinates whose products overflow make numpy warn of what GEOS does with them.
        with np.errstate(all="ignore"):
            return _FUNCTIONS[name](*operands)

    def _chosen(self, call: Node) -> ShapeColumn:
        """`where` or `coalesce`."""
        choices = _on_one_surface([self._shapes(choice, call) for choice in shapes.choices_of(call)])
        firsts = np.cumsum([0, *(len(choice.wkb) for choice in choices)])
        places = np.stack([choice.places + first for choice, first in zip(choices, firsts, strict=False)])
        wkb = pa.concat_arrays([*(choice.wkb for choice in choices), pa.nulls(1, pa.large_binary())])
        if call.value == "coalesce":
            are_given = np.stack([~choice.are_missing[choice.places] for choice in choices])
            chosen = places[are_given.argmax(axis=0), np.arange(self._rows)]
        else:
            try:
                condition = as_condition(self._value_of(call.operands[0]))
            except OperandError as error:
                raise ExpressionError(error.message("the condition"), call.position) from None
            if not is_condition(condition):
                raise ExpressionError("'where' needs a condition first.", call.position)
            condition = condition if isinstance(condition, pa.Array) else pa.repeat(condition, self._rows)
            chosen = np.where(arrays.flags(condition), *places)
            chosen[arrays.flags(condition.is_null())] = len(wkb) - 1
        # A shape that no row has chosen must not make the next function fail.
        used, chosen = np.unique(chosen, return_inverse=True)
        return ShapeColumn(wkb.take(used), chosen, choices[0].surface)

    def _shapes(self, node: Node, call: Node) -> ShapeColumn:
        """One operand of a call."""
        if shapes.choices_of(node) or (node.kind == "call" and node.value in shapes.FUNCTIONS):
            value = self._result(node)
        else:
            value = self._value_of(node)
        if isinstance(value, ShapeColumn):
            return value
        if isinstance(value, str):
            return self._constant(value, node)
        if isinstance(value, float) and np.isnan(value):
            value = pa.nulls(self._rows)
        if isinstance(value, pa.Array) and pa.types.is_null(value.type):
            value = value.cast(pa.large_binary())
        if not (isinstance(value, pa.Array) and (arrays.is_text(value.type) or arrays.is_binary(value.type))):
            raise ExpressionError(f"{_name_of(call)} takes shapes, in WKT or WKB.", node.position)
        return parsing.read(value, self._reading_at(node))

    def _constant(self, text: str, node: Node) -> ShapeColumn:
        try:
            one = parsing.read(pa.array([text]), self._reading_at(node), np.zeros(1, np.int64))
        except WrongShapeError as error:
            raise ExpressionError(f"{error.args[1]}.", node.position) from None
        return ShapeColumn(one.wkb, np.zeros(self._rows, np.int64), one.surface)


def _name_of(call: Node) -> str:
    return "st_union" if call.value == shapes.TO_UNITE else str(call.value)


def _on_one_surface(operands: Sequence[ShapeColumn]) -> list[ShapeColumn]:
    surface = common_surface([operand.surface for operand in operands])
    undeclared = [operand for operand in operands if not operand.surface.crs]
    if undeclared and surface.crs and crs.is_projected(surface.crs):
        on_map = next(operand for operand in operands if operand.surface == surface)
        is_far_from_origin = cannot_be_degrees(on_map.bounds())[on_map.places]
        for operand in undeclared:
            are_like_degrees = operand.have_positions & ~cannot_be_degrees(operand.bounds())
            operand.refuse_rows(
                are_like_degrees[operand.places] & is_far_from_origin,
                f"declares no coordinate system, and is to meet a shape in {crs.name(surface.crs)}. "
                "Say what it is in, as in 'SRID=4326;POINT (10 50)'",
            )
    return [parsing.moved_to(operand, surface) for operand in operands]


def _refuse_unmeasurable(operand: ShapeColumn, call: Node) -> None:
    if operand.surface.has_no_unit:
        raise ExpressionError(
            "these shapes are matched on the sphere and declare no coordinate system, so their sizes have no "
            "unit. Use join: with --crs EPSG:4326 for metres, or without it for plain numbers.",
            call.position,
        )
    if operand.surface.on_globe:
        operand.refuse(
            cannot_be_degrees(operand.bounds()),
            "cannot be degrees of longitude and latitude. Name another system with --crs, or give --planar",
        )
