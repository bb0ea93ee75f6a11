"""The shapely objects of a caller's frames, which a result shares in place of copies.

A run gives only the number of the row from which each shape comes. A polygon with a million partners is then
never copied, sorted or parsed again for each of them.
"""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.io.columns.tags import HELD, tag

HeldShapes = Mapping[str, np.ndarray]
"""Columns of shapely objects, by their `key_of`."""


def key_of(side: int, name: str) -> str:
    return f"{side} {name}"


def of_inputs(inputs: Sequence[object]) -> HeldShapes:
    """The geometry columns of the inputs that are frames. A lone input may be both sides."""
    sides = [inputs[0], inputs[0]] if len(inputs) == 1 else inputs
    return {
        key_of(side, name): shapes
        for side, given in enumerate(sides)
        for name, shapes in _geometry_columns(given).items()
    }


def _geometry_columns(given: object) -> dict[str, np.ndarray]:
    # Nothing can have such a column before GeoPandas is imported.
    if "geopandas" not in sys.modules:
        return {}
    import geopandas
    import pandas as pd
    import shapely

    if isinstance(given, geopandas.GeoSeries):
        given = given.to_frame("geometry")
    if not isinstance(given, pd.DataFrame):
        return {}
    uses = Counter(map(str, given.columns))
    found = {}
    for name, series in given.items():
        if series.dtype.name == "geometry" and uses[str(name)] == 1:
            shapes = np.asarray(series.array)
            # WKB has no rings, so a result has lines in their place.
            if not (shapely.get_type_id(shapes) == shapely.GeometryType.LINEARRING).any():
                found[str(name)] = shapes
    return found


def shared(rows: pa.Array, field: pa.Field, held: HeldShapes) -> np.ndarray:
    """The objects for a result's column of row numbers, with None where a row has no partner."""
    shapes = held[str(tag(field, HELD))]
    if rows.null_count:
        shapes, rows = np.append(shapes, np.array([None])), rows.fill_null(-1)
    return shapes.take(arrays.numbers(rows))
