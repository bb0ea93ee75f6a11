"""Bounds as text."""

import ast
import inspect
import warnings
from typing import Any

import numpy as np

from skyjoin import bounds
from skyjoin.errors import UsageError, suggestion
from skyjoin.expressions.syntax import ExpressionError

MAX_LENGTH = 100_000
MAKERS = {name: getattr(bounds, name) for name in ("rectangle", "cone", "polygon", "intervalset")}


def parse(text: str, option: str) -> object:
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
        raise error.shown_in(line, option) from None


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
    raise ExpressionError(f"only numbers and {', '.join(MAKERS)} are allowed.", node.col_offset)


def _made(name: str, call: ast.Call) -> object:
    if name not in MAKERS:
        hint = " Did you mean 'cone'?" if name == "beam" else suggestion(name, MAKERS)
        raise ExpressionError(f"there is no shape {name!r}.{hint}", call.col_offset)
    named = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    try:
        given = inspect.signature(MAKERS[name]).bind(*map(_value, call.args), **named)
        return MAKERS[name](*given.args, **given.kwargs)
    except TypeError as error:
        raise ExpressionError(f"{name}: {error}.", call.col_offset) from None
    except UsageError as error:
        raise ExpressionError(str(error), call.col_offset) from None
