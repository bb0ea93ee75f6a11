"""A query's bounds in one form: alternatives, each of a space and a time."""

import ast
import inspect
import warnings
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from skyjoin import bounds
from skyjoin.bounds import Region, Times
from skyjoin.errors import UsageError, suggestion
from skyjoin.expressions.syntax import ExpressionError
from tiler import key, ranges
from tiler.healpix import FINEST_ORDER, GREATEST_RADIUS_DEG

MAX_LENGTH = 100_000
_MAKERS = {name: getattr(bounds, name) for name in ("rectangle", "cone", "polygon", "intervalset")}
# A row group is wider than this, so finer pixels would spare no reading.
_FINEST_PRUNING_ORDER = 16
_MOST_PRUNING_PIXELS = 1024


class Alternative(NamedTuple):
    regions: tuple[Region, ...]
    """Their union, or everywhere if there are none."""
    times: Times | None


class Limits(NamedTuple):
    alternatives: tuple[Alternative, ...]

    @property
    def has_space(self) -> bool:
        return any(one.regions for one in self.alternatives)

    @property
    def spans(self) -> list[tuple[float, float]] | None:
        """All the times that any alternative allows. None if there is no limit."""
        times = [one.times for one in self.alternatives]
        return None if None in times else [span for one in times if one for span in one.intervals]

    def keys(self) -> np.ndarray:
        """Ranges that hold the key of every row in bounds."""
        if not all(one.regions for one in self.alternatives):
            return ranges.EVERYTHING
        covers = (_cover(region) for one in self.alternatives for region in one.regions)
        return reduce(lambda a, b: ranges.combined(np.logical_or, a, b), covers, ranges.NOTHING)

    def allow(self, rows: int, position: Sequence[np.ndarray], times: Sequence[np.ndarray]) -> np.ndarray:
        """Which rows meet one alternative with their position and all their times that are not masked."""
        allowed = np.zeros(rows, bool)
        for regions, spans in self.alternatives:
            open_rows = np.flatnonzero(~allowed)
            for time in times:
                if spans:
                    own = time[open_rows]
                    open_rows = open_rows[spans.contains(np.ma.getdata(own)) | np.ma.getmaskarray(own)]
            for region in regions:
                allowed[open_rows] |= region.contains(*(angle[open_rows] for angle in position))
            allowed[open_rows] |= not regions
        return allowed


def _cover(region: Region) -> np.ndarray:
    pixels, order = np.arange(48), 1
    while True:
        ra, dec = key.centres(pixels, order)
        pixels = pixels[region._nears(ra, dec, GREATEST_RADIUS_DEG / 2**order)]
        if not 0 < len(pixels) <= _MOST_PRUNING_PIXELS or order >= _FINEST_PRUNING_ORDER:
            return ranges.of(*(pixels + end << 2 * (FINEST_ORDER - order) for end in (0, 1)))
        pixels, order = (16 * pixels[:, None] + np.arange(16)).ravel(), order + 2


def limits_of(given: Any) -> Limits:
    """From a shape, times, a (space, time) pair, a list of any of those, or text that spells one."""
    given = parse(given) if isinstance(given, str) else given
    items = given if isinstance(given, list) else [given]
    if isinstance(given, tuple) and any(isinstance(item, tuple | list) for item in given):
        items = list(given)
    groups = [item for item in items if isinstance(item, tuple | list)]
    loose = [item for item in items if not isinstance(item, tuple | list)]
    return Limits(tuple(map(_alternative, groups + [loose] * bool(loose))))


def _alternative(items: Sequence[object]) -> Alternative:
    if odd := [item for item in items if not isinstance(item, Region | Times | None)]:
        raise UsageError(f"Bounds are made with {', '.join(_MAKERS)}, and {odd[0]!r:.80} is none of those.")
    times = [item for item in items if isinstance(item, Times)]
    union = Times(tuple(span for one in times for span in one.intervals)) if times else None
    return Alternative(tuple(item for item in items if isinstance(item, Region)), union)


def parse(text: str) -> object:
    """Bounds as Python spells them. Nothing is run but the four functions."""
    # On one line of ASCII, the parser's columns are places in the text.
    line = "".join(
        letter if " " <= letter <= "~" else " " if letter.isspace() else "?" for letter in text[:MAX_LENGTH]
    )
    line = line.strip()
    try:
        if len(text) > MAX_LENGTH:
            raise ExpressionError(f"it is longer than the limit of {MAX_LENGTH} characters.", 0)
        try:
            with warnings.catch_warnings(action="ignore"):
                return _value(ast.parse(line, mode="eval").body)
        except SyntaxError as error:
            raise ExpressionError(f"{error.msg.split('. ')[0]}.", max((error.offset or 0) - 1, 0)) from None
        except (RecursionError, MemoryError):
            raise ExpressionError("it is nested too deeply.", 0) from None
    except ExpressionError as error:
        raise error.shown_in(line, "--bounds") from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() | str() | None):
            return node.value
        case ast.Name(id="inf"):
            return np.inf
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()) if isinstance(
            number := _value(node.operand), int | float
        ):
            return -number if isinstance(node.op, ast.USub) else number
        case ast.BinOp(op=ast.Div()) if {type(a := _value(node.left)), type(b := _value(node.right))} <= {
            int,
            float,
        }:
            if b and max(abs(a), abs(b)) < 1e300:
                return a / b
        case ast.Tuple() | ast.List():
            return (tuple if isinstance(node, ast.Tuple) else list)(map(_value, node.elts))
        case ast.Call(func=ast.Name(id=name)):
            return _made(name, node)
    raise ExpressionError(f"only numbers and {', '.join(_MAKERS)} are allowed.", node.col_offset)


def _made(name: str, call: ast.Call) -> object:
    if name not in _MAKERS:
        hint = " Did you mean 'cone'?" if name == "beam" else suggestion(name, _MAKERS)
        raise ExpressionError(f"there is no shape {name!r}.{hint}", call.col_offset)
    named = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    try:
        given = inspect.signature(_MAKERS[name]).bind(*map(_value, call.args), **named)
        return _MAKERS[name](*given.args, **given.kwargs)
    except TypeError as error:
        raise ExpressionError(f"{name}: {error}.", call.col_offset) from None
    except UsageError as error:
        raise ExpressionError(str(error), call.col_offset) from None
