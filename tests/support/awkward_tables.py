"""Small random tables that crowd the places where tiling goes wrong. Column `n` numbers the rows."""

import numpy as np
import pyarrow as pa
import shapely

# The poles, RA 0, and edges and corners of HEALPix's base pixels.
_CAP_EDGE = float(np.degrees(np.arcsin(2 / 3)))
SPOTS = np.array(
    [(0, 90), (123, -90), (0, 0), (45, 0), (90, _CAP_EDGE), (180, -_CAP_EDGE), (90, 60), (200.3, -17.1)]
)


def _numbered(rng, **columns):
    rows = len(next(iter(columns.values())))
    order = np.arange(rows)
    repeats = rng.random(rows) < 0.15
    order[repeats] = rng.integers(0, max(rows, 1), repeats.sum())
    return pa.table(
        {"n": np.arange(rows)} | {name: pa.array(values).take(order) for name, values in columns.items()}
    )


def catalog(rng, rows, spread_arcsec):
    ra, dec = SPOTS[rng.integers(0, len(SPOTS), rows)].T
    # Through vectors: an arcsine would round nearby positions onto circles about a pole, and make near-ties.
    lon, lat = np.radians([ra, dec])
    away = rng.normal(size=(3, rows)) * np.radians(rng.exponential(spread_arcsec, rows) / 3600) * 0.8
    x, y, z = away + np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    moved = np.degrees([np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y))])
    ra, dec = np.where(rng.random(rows) < 0.05, (ra, dec), moved)
    return _numbered(rng, ra=np.where(rng.random(rows) < 0.03, np.nan, ra), dec=dec)


def shapes(rng, rows, kinds=("point", "line", "box", "triangle", "multi", "none")):
    """On a grid of whole numbers, so that shapes often touch, tie, and lie on the borders of tiles."""

    def one(kind):
        x, y = rng.integers(0, 20, 2).tolist()
        width, height = rng.integers(1, rng.choice([3, 3, 3, 15]), 2).tolist()
        return {
            "point": lambda: f"POINT ({x} {y})",
            "line": lambda: f"LINESTRING ({x} {y}, {x + width} {y}, {x + width} {y - height})",
            "box": lambda: shapely.box(x, y, x + width, y + height).wkt,
            "triangle": lambda: shapely.Polygon([(x, y), (x + width, y), (x, y + width)]).wkt,
            "multi": lambda: f"MULTIPOINT (({x} {y}), ({y} {x + width}))",
            "none": lambda: [None, "POLYGON EMPTY", f"POINT ({x} {y})"][x % 3],
        }[kind]()

    return _numbered(rng, geometry=pa.array([one(kind) for kind in rng.choice(kinds, rows)], pa.string()))


def invalid_shapes(rng, rows):
    """Shapes that are invalid in each way, among points and boxes, on a grid of integers."""
    kinds = [
        "MULTIPOLYGON (((0 0, 3 0, 3 3, 0 3, 0 0)), ((1 1, 4 1, 4 4, 1 4, 1 1)))",
        "POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))",
        "POLYGON ((0 0, 2 0, 2 2, 0 2, 0 0), (3 3, 5 3, 5 5, 3 5, 3 3))",
        "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (2 1, 6 1, 6 3, 2 3, 2 1))",
        "POLYGON ((0 0, 2 0, 5 0, 2 0, 2 2, 0 0))",
        "POLYGON ((0 0, 1 1, 3 3, 0 0))",
        "POLYGON ((1 1, 1 1, 1 1, 1 1))",
        "LINESTRING (2 2, 2 2)",
        "POLYGON ((1 1, 2 1, 2 2, 1 2, 1 1))",
        *["POINT (2 2)"] * 4,
    ]
    chosen, shifts = shapely.from_wkt(rng.choice(kinds, rows)), rng.integers(0, 6, (rows, 2))
    vertices, owners = shapely.get_coordinates(chosen, return_index=True)
    return _numbered(rng, geometry=shapely.to_wkt(shapely.set_coordinates(chosen, vertices + shifts[owners])))


def shapes_on_edges(rng, rows, edge_vertices=1):
    """Two tables. The left has triangles, and the right has shapes inside them that reach an edge.

    Each such vertex is within rounding of that edge, on either side of it. A triangle's other two edges have
    `edge_vertices` each.
    """
    triangles = rng.uniform(0, 1, (rows // 4, 3, 2)) + rng.integers(0, 3, (rows // 4, 1, 2))
    along = np.linspace(0, 1, edge_vertices, endpoint=False)[:, None]
    outer = [shapely.Polygon([a, *(b + along * (c - b)), *(c + along * (a - c))]) for a, b, c in triangles]
    inner = []
    for a, b, c in triangles[rng.integers(len(triangles), size=rows)]:
        on_edge, inside = a + rng.random() * (b - a), (a + b + c) / 3
        kinds = [
            shapely.Point(on_edge),
            shapely.LineString([inside, on_edge]),
            shapely.Polygon([inside, on_edge, c]),
            shapely.Polygon([inside, on_edge, (inside + a) / 2]),
        ]
        inner.append(kinds[rng.integers(len(kinds))])
    return [_numbered(rng, geometry=[_exact_wkt(shape) for shape in side]) for side in (outer, inner)]


def _exact_wkt(shape):
    """With every digit, of which GEOS would round off the last."""
    vertices = ", ".join(f"{x!r} {y!r}" for x, y in shapely.get_coordinates(shape).tolist())
    return (
        f"POLYGON (({vertices}))"
        if shape.geom_type == "Polygon"
        else f"{shape.geom_type.upper()} ({vertices})"
    )
