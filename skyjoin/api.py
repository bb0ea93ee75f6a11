"""The Python functions. Each takes its command's options as keywords, with `_` for `-`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from skyjoin import commands, streams
from skyjoin.engine import progress
from skyjoin.errors import UsageError
from skyjoin.io.sinks import libraries
from skyjoin.runners.registry import runner_of
from skyjoin.settings import Settings
from skyjoin.settings.spelling import for_python
from skyjoin.signatures import INDEX, INTO, MRJOB_ARGS, PROGRESS, lists_options

if TYPE_CHECKING:
    from skyjoin.operations.info import Info

_OF_TABLES = (INTO, INDEX, MRJOB_ARGS, PROGRESS)


@lists_options("xmatch", *_OF_TABLES)
def xmatch(left: Any, right: Any = None, *catalogs: Any, radius: Any = None, **options: Any) -> Any:
    """Pairs on the sky: of rows within `radius` of each other, or of shapes for which `predicate` holds.

    Gives an Arrow table in left file order, or None with `output=`.

    Parameters
    ----------
    left, right
        A path, glob, URI or "db:NAME", an Arrow or astropy table, a SkyCoord, a GeoSeries, a shapely shape,
        or a pandas, GeoPandas, polars or Spark frame. Without `right`, `left` is paired with itself.
    catalogs
        Up to seven more inputs. With `find="nearest"` or `"one-to-one"`, `right` and each of these is
        matched to `left` alone, and each row of `left` gives at most one row.
    radius
        Text such as "1arcsec" or "500m", an astropy quantity, or a number of arcseconds.

    Examples
    --------
    >>> import pyarrow as pa
    >>> stars = pa.table({"name": ["a", "b"], "ra": [10.0, 20.0], "dec": [0.0, 0.0]})
    >>> found = pa.table({"name": ["x"], "ra": [20.0001], "dec": [0.0]})
    >>> xmatch(stars, found, radius="1arcsec", columns=["name_1", "name_2"]).to_pylist()
    [{'name_1': 'b', 'name_2': 'x'}]
    """
    inputs = [left] if right is None and not catalogs else [left, right, *catalogs]
    return _call("xmatch", inputs, {"radius": radius, **options})


@lists_options("join", *_OF_TABLES)
def join(left: Any, right: Any = None, *, predicate: str | None = None, **options: Any) -> Any:
    """Pairs of shapes for which predicate(left, right) holds on the plane.

    Gives an Arrow table in left file order, or None with `output=`.

    Parameters
    ----------
    left, right
        As for `xmatch`, each with a column of shapes, or the x and y of points.
    predicate
        intersects (the default), contains, contains_properly, within, covers, covered_by, touches, crosses,
        overlaps, equals, disjoint or dwithin.

    Examples
    --------
    >>> import pyarrow as pa
    >>> shops = pa.table({"shop": [1, 2], "geometry": ["POINT (1 1)", "POINT (9 9)"]})
    >>> zones = pa.table({"zone": ["A"], "geometry": ["POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))"]})
    >>> join(shops, zones, predicate="within", how="left", columns="shop_1,zone_2").to_pylist()
    [{'shop_1': 1, 'zone_2': 'A'}, {'shop_1': 2, 'zone_2': None}]
    """
    return _call("join", [left] if right is None else [left, right], {"predicate": predicate, **options})


@lists_options("associate", *_OF_TABLES)
def associate(primary: Any, *catalogs: Any, radius: Any = None, **options: Any) -> Any:
    """The candidate counterparts of each row of `primary`, with their probabilities `p_any` and `p_i`.

    Gives an Arrow table in the primary's order, or None with `output=`. Its schema's metadata has the
    `summary`, with the cuts that `control=` found.

    Parameters
    ----------
    primary, catalogs
        Two to six inputs, as for `xmatch`. Each needs its position errors.
    radius
        How far apart the rows of a candidate may be.

    Examples
    --------
    >>> import pyarrow as pa
    >>> xray = pa.table({"ra": [20.0], "dec": [0.0]})
    >>> seen = pa.table({"name": ["near", "far"], "ra": [20.0002, 19.999], "dec": [0.0, 0.0]})
    >>> found = associate(xray, seen, radius=9, err1="2arcsec", err2="0.1arcsec", area=0.001, find="best")
    >>> found["name_2"].to_pylist(), round(found["p_i"][0].as_py(), 2)
    (['near'], 0.83)
    """
    return _call("associate", [primary, *catalogs], {"radius": radius, **options})


@lists_options("group", *_OF_TABLES)
def group(catalog: Any, *, radius: Any = None, **options: Any) -> Any:
    """Each row with its friends-of-friends `group_id` and `group_size`.

    Gives an Arrow table in file order, or None with `output=`.

    Parameters
    ----------
    catalog
        As an input of `xmatch`.
    radius
        How far apart friends may be on the sky. To group on the plane, give `distance=` instead.

    Examples
    --------
    >>> import pyarrow as pa
    >>> seen = pa.table({"ra": [5.0, 1.0, 1.0002], "dec": [0.0, 0.0, 0.0]})
    >>> group(seen, radius=1)["group_id"].to_pylist()
    [1, 2, 2]
    """
    return _call("group", [catalog], {"radius": radius, **options})


@lists_options("density", MRJOB_ARGS, PROGRESS)
def density(
    points: Any,
    *,
    radius: Any,
    extent: Sequence[float],
    size: Sequence[int],
    **options: Any,
) -> np.ndarray:
    """How many points lie within `radius` of each pixel centre, in an array of shape (NY, NX).

    Row 0 is at Y0. `output=` writes the map as well.

    Parameters
    ----------
    points
        As an input of `join`, with only points.
    radius
        In the units of the coordinates.
    extent
        The outer edges of the map, (X0, Y0, X1, Y1).
    size
        Its pixels, (NX, NY).

    Examples
    --------
    >>> import pyarrow as pa
    >>> density(pa.table({"x": [0.4], "y": [0.5]}), radius=1, extent=(0, 0, 3, 1), size=(3, 1)).tolist()
    [[1, 0, 0]]
    """
    counts: np.ndarray = _call(
        "density", [points], {"radius": radius, "extent": extent, "size": size, **options}
    )
    return counts


@lists_options("select", *_OF_TABLES)
def select(rows: Any, /, **options: Any) -> Any:
    """The rows of one table that `in_` and `where` keep, or their aggregates. With `output=`, it converts.

    Gives an Arrow table in file order, or None with `output=`.

    Parameters
    ----------
    rows
        As an input of `xmatch`. It needs a position only for `in_`.

    Examples
    --------
    >>> import pyarrow as pa
    >>> seen = pa.table({"band": ["g", "r", "g"], "mag": [20.0, 19.0, 21.0]})
    >>> select(seen, group_by="band", aggregate="count() as n, mean(mag) as mag").to_pylist()
    [{'band': 'g', 'n': 2, 'mag': 20.5}, {'band': 'r', 'n': 1, 'mag': 19.0}]
    """
    return _call("select", [rows], options)


@lists_options("info")
def info(given: Any, /, **options: Any) -> "Info":
    """What an input holds: its format, rows, columns, position and first rows. Print it to see them all.

    Only its metadata and its first block are read.

    Parameters
    ----------
    given
        As an input of `xmatch`.

    Examples
    --------
    >>> import pyarrow as pa
    >>> stars = info(pa.table({"ra": [10.0, 20.0], "dec": [0.0, 0.0]}))
    >>> stars.rows, stars.schema.names, stars.position
    (2, ['ra', 'dec'], 'ra, dec')
    """
    with for_python():
        return commands.describe(Settings.of("info", options), given)


@for_python()
def _call(command: str, inputs: list[Any], options: Mapping[str, Any]) -> Any:
    options = dict(options)
    shows, into, with_index = bool(options.pop("progress", False)), None, False
    if command != "density":
        into = options.pop("into", None)
        with_index = isinstance(options.get("index"), bool) and options.pop("index")
    is_stream = isinstance(into, str) and into == "stream"
    held = libraries.shapes_to_share(into, inputs)
    converted = libraries.converter(None if is_stream else into, held, inputs)
    if owner := next(filter(None, map(runner_of, inputs)), None):
        options["runner"] = options.get("runner") or owner
        if into:
            raise UsageError(f"The result stays in {owner}, as its input does. Leave out into=.")
    elif command != "density" and options.get("output") is None:
        # An order would keep a stream waiting, and a limit from ending the run early.
        options.setdefault("ordered", not is_stream and options.get("limit") is None)
    settings = replace(
        Settings.of(command, options, len(inputs)), into=into, with_index=with_index, held_shapes=tuple(held)
    )
    streams.check_destination(settings)
    if is_stream:
        return streams.arrow_reader(settings, inputs, shows)
    with progress.bars(shows) as bars:
        value, summary = commands.execute(settings, inputs, bars, prints=False)
    streams.report(summary, shows)
    if not isinstance(value, pa.Table):
        return value
    if command == "associate":
        value = value.replace_schema_metadata({"summary": summary.text})
    return converted(value)
