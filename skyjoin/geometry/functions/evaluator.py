"""What an expression is given so that it can work out its functions of shapes."""

from collections.abc import Callable, Collection, Sequence

import pyarrow as pa

from skyjoin.expressions import shapes
from skyjoin.expressions.syntax import Node
from skyjoin.expressions.values import Value
from skyjoin.geometry.choice import Position
from skyjoin.geometry.functions import reading
from skyjoin.geometry.functions.reading import ShapeReading, Surface
from skyjoin.io.columns import crs


class ShapesOfColumns:
    """A `ShapeEvaluator` for those `columns`. `reading_of` is asked only of one that may hold shapes."""

    def __init__(self, columns: Collection[str], reading_of: Callable[[str], ShapeReading]) -> None:
        self._columns, self._reading_of = columns, reading_of

    @classmethod
    def of_side(cls, schema: pa.Schema, positions: Sequence[Position], side: int) -> "ShapesOfColumns":
        """For an expression of one input's own columns."""
        return cls(schema.names, lambda name: reading.of_input(schema.field(name), positions, side))

    def holds_shapes(self, column: str) -> bool:
        return column in self._columns and self._reading_of(column).holds_shapes

    def value(self, node: Node, value_of: Callable[[Node], Value], rows: int) -> Value:
        from skyjoin.geometry.functions.calls import Calls

        return Calls(self.reading_at, value_of, rows).value(node)

    def reading_at(self, node: Node) -> ShapeReading:
        """How the values of a node that has no shapes for operands are read as shapes."""
        if (node.kind, node.value) == ("call", shapes.POINT):
            return self._reading_of_points(node.operands)
        # An item of a list of shapes, as in `parts(0)` or `list(geometry)(0)`, is in the list's system.
        if node.kind in ("name", "call") and node.value in self._columns:
            return self._reading_of(str(node.value))
        if (node.kind, node.value) == ("operator", "item"):
            return self.reading_at(node.operands[0])
        if node.kind == "constant" and isinstance(node.value, str):
            from skyjoin.io.columns import wkt

            if srid := wkt.declared_srid(pa.array([node.value])):
                return reading.of_system(f"EPSG:{srid}")
        return ShapeReading()

    def _reading_of_points(self, operands: Sequence[Node]) -> ShapeReading:
        """Of a call of `st_point`. It does not hold shapes if nothing tells their system."""
        if len(operands) == 3 and operands[2].kind == "constant":
            return reading.of_system(_system_named(operands[2].value))
        if len(operands) == 2 and all(operand.kind == "name" for operand in operands):
            return reading.of_points(*map(self.reading_at, operands))
        return ShapeReading()

    def surface_of(self, node: Node) -> Surface:
        """What the shapes that a node gives are drawn on. It is known without any rows."""
        is_function = node.kind == "call" and node.value in shapes.FUNCTIONS
        operands = node.operands if is_function and node.value != shapes.POINT else shapes.choices_of(node)
        if not operands:
            return self.reading_at(node).surface
        return reading.common_surface([self.surface_of(operand) for operand in operands])


def _system_named(code: str | float) -> str | None:
    """That of an EPSG code, or of a name such as 'ESRI:54009'. As in PostGIS, 0 stands for none."""
    if code == 0:
        return None
    name = code if isinstance(code, str) else f"EPSG:{code}"
    # WGS 84 is known without pyproj, which is optional.
    return name if crs.same(name, crs.LONGITUDE_LATITUDE) else crs.checked(name, f"{shapes.POINT}:")
