"""The Python functions. Each takes its command's options as keywords, with `_` for `-`."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from skyjoin.errors import UsageError

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa


def xmatch(left: Any, right: Any = None, *, radius: Any = None, **options: Any) -> "pa.Table | None":
    """Pairs of rows within `radius` of each other on the sky. Without `right`, a self-join.

    An input is a path, glob or URI, an Arrow or astropy table, or a pandas, GeoPandas or polars frame.
    An angle is text such as "1arcsec", an astropy quantity, or a number of arcseconds. The result is an
    Arrow table in left file order, or None with `output=`. `progress=True` shows progress and a summary.

    >>> import pyarrow as pa
    >>> stars = pa.table({"name": ["a", "b"], "ra": [10.0, 20.0], "dec": [0.0, 0.0]})
    >>> found = pa.table({"name": ["x"], "ra": [20.0001], "dec": [0.0]})
    >>> xmatch(stars, found, radius="1arcsec", columns=["name_1", "name_2"]).to_pylist()
    [{'name_1': 'b', 'name_2': 'x'}]
    """
    return _call("xmatch", [left] if right is None else [left, right], {"radius": radius, **options})


def join(left: Any, right: Any = None, *, predicate: str | None = None, **options: Any) -> "pa.Table | None":
    """Pairs of shapes for which predicate(left, right) holds on the plane. See `xmatch` for the rest.

    >>> import pyarrow as pa
    >>> shops = pa.table({"shop": [1, 2], "geometry": ["POINT (1 1)", "POINT (9 9)"]})
    >>> zones = pa.table({"zone": ["A"], "geometry": ["POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))"]})
    >>> join(shops, zones, predicate="within", how="left", columns="shop_1,zone_2").to_pylist()
    [{'shop_1': 1, 'zone_2': 'A'}, {'shop_1': 2, 'zone_2': None}]
    """
    return _call("join", [left] if right is None else [left, right], {"predicate": predicate, **options})


def group(catalog: Any, *, radius: Any = None, **options: Any) -> "pa.Table | None":
    """Each row with its friends-of-friends `group_id` and `group_size`. `distance=` groups on the plane.

    >>> import pyarrow as pa
    >>> seen = pa.table({"ra": [5.0, 1.0, 1.0002], "dec": [0.0, 0.0, 0.0]})
    >>> group(seen, radius=1)["group_id"].to_pylist()
    [1, 2, 2]
    """
    return _call("group", [catalog], {"radius": radius, **options})


def density(
    points: Any, *, radius: float, extent: Sequence[float], size: Sequence[int], **options: Any
) -> "np.ndarray":
    """How many points lie within `radius` of each pixel centre, in an array of shape (NY, NX).

    `extent` is (X0, Y0, X1, Y1), `size` is (NX, NY), and row 0 is at Y0. `output=` writes the map as well.

    >>> import pyarrow as pa
    >>> density(pa.table({"x": [0.4], "y": [0.5]}), radius=1, extent=(0, 0, 3, 1), size=(3, 1)).tolist()
    [[1, 0, 0]]
    """
    counts: np.ndarray = _call(
        "density", [points], {"radius": radius, "extent": extent, "size": size, **options}
    )
    return counts


def _call(command: str, inputs: list[Any], options: Mapping[str, Any]) -> Any:
    # Imported here, so that `import skyjoin` and the streaming executables start quickly.
    from skyjoin import commands
    from skyjoin.engine import progress
    from skyjoin.io.sources import frames
    from skyjoin.settings import Settings

    options = dict(options)
    shows = bool(options.pop("progress", False))
    returns_table = command != "density" and options.get("output") is None
    if returns_table:
        if options.get("format"):
            raise UsageError("format= is for a file. Give output= too.")
        options.setdefault("ordered", True)
    with progress.bars(shows) as bars:
        value, summary = commands.execute(Settings.of(command, options), inputs, bars, streams=False)
    if shows:
        print(summary, file=sys.stderr)
    return frames.to_user(value) if returns_table else value
