"""The options of the Python functions, for editors to complete. `settings/` says what they mean."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

Column = str | int
"""A name, or a number from 1."""
Path = str | PathLike[str]
Edges = Literal["planar", "spherical"]
Library = Literal["pandas", "geopandas", "astropy", "polars", "stream"]


class RunOptions(TypedDict, total=False):
    runner: str
    master: str
    workers: int
    memory: str | int
    work_dir: Path
    mrjob_args: Sequence[str]


class _FileOptions(RunOptions, total=False):
    output: Path
    where: str
    rejects: Path
    db: Path
    progress: bool
    geom: Column
    header: bool
    delimiter: str
    decimal: str
    encoding: str
    input_format: str
    table: str | int
    null: Any


class DensityOptions(_FileOptions, total=False):
    x: Column
    y: Column
    crs: Any
    to_crs: Any
    planar: bool


class _ResultOptions(_FileOptions, total=False):
    columns: str | Sequence[str]
    ordered: bool
    order_by: str | Sequence[str]
    limit: int
    format: str
    into: Library
    index: bool | str


class _TableOptions(_ResultOptions, total=False):
    tile_rows: int


class _AggregateOptions(TypedDict, total=False):
    aggregate: str | Sequence[str]
    group_by: str | Sequence[str]


class _SkyOptions(TypedDict, total=False):
    ra: Column
    dec: Column
    lon: Column
    lat: Column
    position: Column
    frame: str
    ra_unit: str
    in_: Any


class SelectOptions(_ResultOptions, _SkyOptions, _AggregateOptions, total=False):
    x: Column
    y: Column
    crs: Any


class _PlaneOptions(DensityOptions, total=False):
    distance: Any
    make_valid: bool


class GroupOptions(_TableOptions, _SkyOptions, _PlaneOptions, total=False):
    keep: Literal["all", "first"]
    edges: Edges


class _MatchOptions(_TableOptions, _AggregateOptions, total=False):
    find: Literal["all", "nearest", "nearest-right", "one-to-one"]
    neighbors: int
    how: Literal["inner", "left", "right", "outer", "left-only", "right-only"]
    where1: str
    where2: str
    suffixes: str | Sequence[str]
    plot: Path
    geom1: Column
    geom2: Column
    edges: Edges
    edges1: Edges
    edges2: Edges
    header1: bool
    header2: bool
    delimiter1: str
    delimiter2: str
    decimal1: str
    decimal2: str
    encoding1: str
    encoding2: str
    input_format1: str
    input_format2: str
    table1: str | int
    table2: str | int
    null1: Any
    null2: Any


class JoinOptions(_MatchOptions, _PlaneOptions, total=False):
    x1: Column
    x2: Column
    y1: Column
    y2: Column
    crs1: Any
    crs2: Any
    measures: str | Sequence[str]
    by: Literal["overlap", "jaccard", "dice"]


class XmatchOptions(_MatchOptions, _SkyOptions, total=False):
    predicate: str
    in1: Any
    in2: Any
    sigma: float
    err: Any
    err_ellipse: Any
    err_ellipse1: Any
    err_ellipse2: Any
    err_radec: Any
    err_radec1: Any
    err_radec2: Any
    semiaxes: Any
    semiaxes1: Any
    semiaxes2: Any
    shift: Any
    shift1: Any
    shift2: Any
    pmra: Column
    pmdec: Column
    epoch: Any
    no_motion: bool
    ra1: Column
    ra2: Column
    dec1: Column
    dec2: Column
    lon1: Column
    lon2: Column
    lat1: Column
    lat2: Column
    position1: Column
    position2: Column
    frame1: str
    frame2: str
    ra_unit1: str
    ra_unit2: str
    err1: Any
    err2: Any
    pmra1: Column
    pmra2: Column
    pmdec1: Column
    pmdec2: Column
    epoch1: Any
    epoch2: Any


class QueryOptions(RunOptions, total=False):
    output: Path
    format: str
    append: bool
    replace: bool
    tile_rows: int
