"""The Python functions. Each takes its command's options as keywords, with `_` for `-`."""

import inspect
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, Unpack

import numpy as np
import pyarrow as pa

from skyjoin import commands
from skyjoin.engine import progress
from skyjoin.errors import UsageError
from skyjoin.io.sources import frames
from skyjoin.keywords import DensityOptions, GroupOptions, JoinOptions, XmatchOptions
from skyjoin.runners.registry import RUNNERS
from skyjoin.settings import Settings, options_of

Function = TypeVar("Function", bound=Callable[..., Any])


def _with_options(function: Function) -> Function:
    """List the command's options in the function's help and signature, where a notebook looks for them."""
    signature, options = inspect.signature(function), dict(options_of(function.__name__))
    *named, rest = signature.parameters.values()
    names = [name for name in options if name not in signature.parameters]
    lines = ["", "Options", "-------"]
    for name in (name for name in names if name[:-1] not in options or name.startswith("where")):
        values = "|".join(RUNNERS) if name == "runner" else options[name].metavar or "bool"
        sides = "".join(f", {one}" for one in options if one[:-1] == name != "where")
        lines += [f"{name}{sides} : {values}", textwrap.indent(options[name].help, "    ")]
    lines += [
        "mrjob_args : list of str",
        "    Options for mrjob.",
        "progress : bool",
        "    Show bars and a summary.",
    ]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])
    keywords = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
    function.__signature__ = signature.replace(parameters=[*named, *keywords, rest])  # type: ignore[attr-defined]
    return function


@_with_options
def xmatch(
    left: Any, right: Any = None, *, radius: Any = None, **options: Unpack[XmatchOptions]
) -> pa.Table | None:
    """Pairs of rows within `radius` of each other on the sky.

    Gives an Arrow table in left file order, or None with `output=`.

    Parameters
    ----------
    left, right
        A path, glob, URI or "db:NAME", an Arrow or astropy table, a SkyCoord, or a pandas, GeoPandas or
        polars frame. Without `right`, each row is paired with the other rows of `left`.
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
    return _call("xmatch", [left] if right is None else [left, right], {"radius": radius, **options})


@_with_options
def join(
    left: Any, right: Any = None, *, predicate: str | None = None, **options: Unpack[JoinOptions]
) -> pa.Table | None:
    """Pairs of shapes for which predicate(left, right) holds on the plane.

    Gives an Arrow table in left file order, or None with `output=`.

    Parameters
    ----------
    left, right
        As for `xmatch`, each with a column of shapes, or the x and y of points.
    predicate
        intersects (the default), contains, within, touches, crosses, overlaps, equals, disjoint or dwithin.

    Examples
    --------
    >>> import pyarrow as pa
    >>> shops = pa.table({"shop": [1, 2], "geometry": ["POINT (1 1)", "POINT (9 9)"]})
    >>> zones = pa.table({"zone": ["A"], "geometry": ["POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))"]})
    >>> join(shops, zones, predicate="within", how="left", columns="shop_1,zone_2").to_pylist()
    [{'shop_1': 1, 'zone_2': 'A'}, {'shop_1': 2, 'zone_2': None}]
    """
    return _call("join", [left] if right is None else [left, right], {"predicate": predicate, **options})


@_with_options
def associate(primary: Any, *catalogs: Any, radius: Any = None, **options: Any) -> pa.Table | None:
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


@_with_options
def group(catalog: Any, *, radius: Any = None, **options: Unpack[GroupOptions]) -> pa.Table | None:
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


@_with_options
def density(
    points: Any,
    *,
    radius: float,
    extent: Sequence[float],
    size: Sequence[int],
    **options: Unpack[DensityOptions],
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


def _call(command: str, inputs: list[Any], options: Mapping[str, Any]) -> Any:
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
    if isinstance(value, pa.Table) and command == "associate":
        value = value.replace_schema_metadata({"summary": summary})
    return frames.to_user(value) if returns_table else value
