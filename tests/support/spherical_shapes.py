"""Random shapes on the sphere, where a tiling is most likely to go wrong, and S2's verdicts on them."""

import numpy as np
import pyarrow as pa
import shapely
import spherely

from joiner import sphere

CENTRES = [(0, 0), (180, 10), (0, 90), (77, -90), (45, 41.8)]


def ring(rng, centre, radius_deg, vertices, least=0.6):
    headings = (np.arange(vertices) + rng.uniform(0.3, 0.7, vertices)) * 360 / vertices
    offsets = np.degrees(np.tan(np.radians(radius_deg * rng.uniform(least, 1, vertices))))
    lon, lat = sphere.moved_towards(*np.repeat(np.reshape(centre, (2, 1)), vertices, 1), offsets, headings)
    lon = (lon + 180) % 360 - 180 if rng.random() < 0.5 else lon
    return np.column_stack([lon, lat])[:: rng.choice([1, -1])]


def shapes(rng, count, kinds=("point", "line", "polygon", "holed", "parts")):
    found = []
    for kind in rng.choice(kinds, count):
        centre = ring(rng, CENTRES[rng.integers(len(CENTRES))], 6, 3, least=0)[0]
        radius_deg = rng.choice([0.5, 2, 2, 6, 75], p=[0.3, 0.3, 0.2, 0.15, 0.05])
        outer = ring(rng, centre, radius_deg, rng.choice([7, 30]))
        if kind == "parts":
            far = ring(rng, [centre[0] + 180, -centre[1]], 3, 5)
            found.append(shapely.MultiPolygon([shapely.Polygon(outer), shapely.Polygon(far)]))
        elif kind in ("polygon", "holed"):
            found.append(shapely.Polygon(outer, [ring(rng, centre, radius_deg / 4, 5)] * (kind == "holed")))
        else:
            found.append(shapely.Point(centre) if kind == "point" else shapely.LineString(outer[:4]))
    return np.array(found)


def table(found):
    return pa.table({"n": np.arange(len(found)), "geometry": shapely.to_wkt(found, rounding_precision=30)})


def in_s2(found):
    return np.array([spherely.from_wkb(wkb) for wkb in shapely.to_wkb(found)])


def separations_deg(left, right):
    return np.degrees(spherely.distance(in_s2(left)[:, None], in_s2(right), radius=1))
