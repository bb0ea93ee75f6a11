"""From an expression's text to a tree. Python's parser gives the grammar; only what is listed here passes."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from skyjoin.errors import UsageError

MAX_LENGTH = 20_000
MAX_DEPTH = 200
_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')|`(?P<quoted>[^`]+)`|(?P<number>\.?[0-9](?:[eE][-+][0-9]|[\w.])*)"""
    r"|(?<=\))\.(?P<member>[^\W0-9]\w*(?:\.\w+)*)"
    r"|(?P<order>(?i:order\s+by)\b)"
    r"|(?P<name>[^\W0-9]\w*(?:\.\w+)*)|(?P<space>\s)|(?P<other>[^-+*/%<>=!&|^~(),\[\]])"
)
_COUNT_STAR = re.compile(r"""(?i)(\bcount\s*\(\s*)\*(?=\s*\)(?:[^'"]|'[^']*'|"[^"]*")*$)""")
_POSTGIS_NAME = re.compile(
    r"(?i)st_(area|length|perimeter|x|y|distance"
    r"|point|centroid|convexhull|closestpoint|intersection|difference)"
)
_KEYWORDS = {word.lower(): word for word in ("and", "or", "not", "in", "True", "False")}
_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.Invert: "~", ast.USub: "negative", ast.UAdd: "positive",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
AGGREGATES = (
    "count", "count_distinct", "sum", "mean", "std", "min", "max", "median", "quantile",
    "first", "last", "list", "nest", "st_union",
)  # fmt: skip
DIRECTIONS = ("asc", "desc")
"""The operators that hold each key after `order by` in a call. They are the call's last operands."""
NAMED = "as"
"""The operator of `x as name` in a call. Its second operand is the name, as a constant."""
_AGGREGATE = "an aggregate can stand only in --aggregate, or in a query's columns and ORDER BY."
_SQL_HINTS = {
    **dict.fromkeys((*AGGREGATES, "avg"), _AGGREGATE),
    **dict.fromkeys(("argmin", "arg_min", "min_by"), "for x where t is least, write first(x order by t)."),
    **dict.fromkeys(("argmax", "arg_max", "max_by"), "for x where t is greatest, write last(x order by t)."),
    "percentile": "write quantile(x, 0.9) for the 90th percentile.",
    "st_makepoint": "write st_point(x, y).",
    **dict.fromkeys(
        ("st_buffer", "st_dwithin"), "to pair shapes that are near each other, use join --distance."
    ),
    "top": "end the query with LIMIT.",
    "distinct": "write count_distinct(x), or group by the columns.",
    "having": "there is no HAVING. Store the groups with INTO, and query those.",
    "like": "write startswith(x, 'a') or contains(x, 'a').",
    "between": "write low <= x <= high.",
    "is": "write isnull(x), or ~isnull(x).",
    "<>": "write != to compare.",
    "&&": "write and.",
    "||": "write or.",
}


@dataclass(frozen=True)
class Node:
    kind: Literal["constant", "name", "operator", "comparison", "call"]
    value: str | float
    """The constant, or the name of the column, operator or function. A chain of comparisons lists its own."""
    position: int = field(compare=False)
    operands: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def is_operator(self, *names: str) -> bool:
        return self.kind == "operator" and self.value in names


class ExpressionError(Exception):
    """A mistake at one place in the text."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message, position)
        self.message, self.position = message, position

    def shown_in(self, text: str, label: str) -> UsageError:
        start = max(0, self.position - 60)
        line = re.sub(r"[\s\x00-\x1f]", " ", text[start : self.position + 40])
        return UsageError(f"{label}: {self.message}\n  {line}\n  {' ' * (self.position - start)}^")


def misplaced(node: Node) -> ExpressionError:
    """The error for an operator of `DIRECTIONS`, or `NAMED`, in a call that does not take it."""
    return _misplaced("order by" if node.value in DIRECTIONS else NAMED, node.position)


def _misplaced(word: str, position: int) -> ExpressionError:
    if word == NAMED:
        return ExpressionError("`as` can name only a whole item of a list, or a field of nest().", position)
    return ExpressionError(
        f"`{word}` can stand only in nest, list, first and last, as in first(x order by t desc).", position
    )


def sql_hint(word: str) -> str:
    """A sentence on what takes the place of a word of SQL, or nothing. It serves as `suggestion` does."""
    hint = _SQL_HINTS.get(word.lower())
    return f" {hint[0].upper()}{hint[1:]}" if hint else ""


def parse(text: str, offset: int = 0) -> Node:
    """Positions in the tree and in errors count from `offset`, for a text that is part of a longer one."""
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"it is longer than the limit of {MAX_LENGTH} characters.", offset)
    return _Parser(text, offset).tree()


class _Parser:
    def __init__(self, text: str, offset: int) -> None:
        self._tokens: dict[int, Node] = {}
        self._members: dict[int, Node] = {}
        """The paths that follow a bracket, as in `sources(0).dataset`, by where they end."""
        self._words: dict[int, str] = {}
        """Each `order by`, `asc`, `desc` and `as` that no call has taken yet, by where it starts."""
        self._operand_end = 0
        self._offset = offset + len(text) - len(text.lstrip())
        # Names and strings give way to x's of the same length, so that `class` or `B-V` can be a column.
        self._code = _TOKEN.sub(self._masked, _COUNT_STAR.sub(lambda star: star[1] + " ", text.strip()))

    def tree(self) -> Node:
        try:
            parsed = ast.parse(self._code, mode="eval").body
            if isinstance(parsed, ast.Tuple):
                self._refuse_words()
            tree = self._node(parsed, 0)
            self._refuse_words()
            return tree
        except SyntaxError as error:
            place = min((error.offset or len(self._code) + 1) - 1, len(self._code))
            lone_equals = re.search(r"(?<![=!<>])=(?!=)", self._code)
            if lone_equals:
                raise self._error("write == to compare.", lone_equals.start()) from None
            self._refuse_sql()
            raise self._error(f"{error.msg.split('. ')[0]}.", place) from None
        except (RecursionError, MemoryError):
            raise self._error(f"it is nested deeper than the limit of {MAX_DEPTH}.", 0) from None

    def _refuse_words(self) -> None:
        for place, word in self._words.items():
            raise _misplaced(word, self._offset + place)

    def _refuse_sql(self) -> None:
        words = {place: str(node.value) for place, node in self._tokens.items() if node.kind == "name"}
        words |= {sign.start(): sign[0] for sign in re.finditer(r"<>|&&|\|\|", self._code)}
        for place, word in sorted(words.items()):
            # An aggregate is no fault of syntax.
            if (hint := _SQL_HINTS.get(word.lower())) and hint != _AGGREGATE:
                raise self._error(hint, place)

    def _error(self, message: str, place: int) -> ExpressionError:
        return ExpressionError(message, self._offset + place)

    def _masked(self, token: re.Match[str]) -> str:
        if token["space"]:
            return " "
        word = "order by" if token["order"] else (token["name"] or "").lower()
        # Where an operand is due, `desc` is a column's name.
        before = token.string[: token.start()].rstrip() if word in ("order by", NAMED, *DIRECTIONS) else ""
        if before.endswith((")", "]")) or (before and len(before) == self._operand_end):
            self._words[token.start()] = word
            return ("" if word in DIRECTIONS else ",").ljust(len(token[0]))
        if token["order"]:
            raise self._error("something to put in order is missing before this.", token.start())
        if word not in ("and", "or", "not", "in"):
            self._operand_end = token.end()
        return self._masked_operand(token)

    def _masked_operand(self, token: re.Match[str]) -> str:
        position = self._offset + token.start()
        if token["other"]:
            raise self._error(f"{token[0]!r} has no meaning here, or is never closed.", token.start())
        if token["member"]:
            self._members[token.end()] = Node("constant", token["member"], position)
            return "." + "x" * len(token["member"])
        if token["name"] and token[0].lower() in _KEYWORDS:
            return _KEYWORDS[token[0].lower()]
        if token["number"]:
            self._tokens[token.start()] = Node("constant", self._number(token), position)
        elif token["text"]:
            self._tokens[token.start()] = Node("constant", token[0][1:-1], position)
        else:
            self._tokens[token.start()] = Node("name", token["quoted"] or token[0], position)
        if token.start() and token.string[token.start() - 1] not in " \t\r\n-+*/%<>=!&|^~(),[]":
            raise self._error("an operator is missing here.", token.start())
        return "x" * len(token[0])

    def _number(self, token: re.Match[str]) -> float:
        try:
            is_based = token[0][:2].lower() in ("0x", "0b", "0o")
            return int(token[0], 0) if is_based else int(token[0]) if token[0].isdigit() else float(token[0])
        except ValueError:
            hint = "Put a name that starts with a digit in backticks."
            raise self._error(f"{token[0][:40]} is not a number. {hint}", token.start()) from None

    def _node(self, node: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise RecursionError

        def build(kind: Literal["operator", "comparison", "call"], name: str, *operands: ast.expr) -> Node:
            built = tuple(self._node(operand, depth + 1) for operand in operands)
            return Node(kind, name, self._offset + node.col_offset, built)

        match node:
            case ast.Name() if node.col_offset in self._tokens and set(node.id) == {"x"}:
                return self._tokens[node.col_offset]
            case ast.Constant(value=bool(value)):
                return Node("constant", value, self._offset + node.col_offset)
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return build("operator", _OPERATORS[type(node.op)], node.left, node.right)
            case ast.UnaryOp():
                return build("operator", _OPERATORS[type(node.op)], node.operand)
            case ast.BoolOp():
                return build("operator", _OPERATORS[type(node.op)], *node.values)
            case ast.Compare(ops=[ast.In() | ast.NotIn() as op], comparators=[among]) if isinstance(
                among, ast.Tuple | ast.List
            ) or self._is_bracketed(among):
                test = build("operator", "in", node.left, *getattr(among, "elts", [among]))
                return test if isinstance(op, ast.In) else Node("operator", "not", test.position, (test,))
            case ast.Compare() if all(type(op) in _OPERATORS for op in node.ops):
                self._refuse_bare_conjunction(node)
                symbols = " ".join(_OPERATORS[type(op)] for op in node.ops)
                return build("comparison", symbols, node.left, *node.comparators)
            case ast.Call(func=ast.Name(), keywords=[]) if (
                called := self._node(node.func, depth)
            ).kind == "name":
                name = str(called.value)
                # PostGIS's names are mostly written as ST_Area.
                call = build("call", name.lower() if _POSTGIS_NAME.fullmatch(name) else name, *node.args)
                return self._with_words(call, node) if self._words else call
            case ast.Call(func=ast.Call() | ast.Attribute(), args=[index], keywords=[]):
                return build("operator", "item", node.func, index)
            case ast.Attribute() if node.end_col_offset in self._members:
                path = self._members[node.end_col_offset or 0]
                if not isinstance(node.value, ast.Call):
                    raise ExpressionError("'.' has no meaning here.", path.position)
                return Node("operator", "member", path.position, (self._node(node.value, depth + 1), path))
            case ast.List():
                hint = "Put a name that has brackets in backticks, as in `[Fe/H]`."
                raise self._error(f"a list can only follow `in`. {hint}", node.col_offset)
        raise self._error(
            "only columns, constants, operators and function calls are allowed.", node.col_offset
        )

    def _with_words(self, call: Node, parsed: ast.Call) -> Node:
        """The call, with the words between its arguments as operators. Python saw them as commas."""
        operands: list[Node] = []
        is_key = is_name = False
        stops = [*(argument.col_offset for argument in parsed.args[1:]), parsed.end_col_offset or 0]
        for operand, argument, stop in zip(call.operands, parsed.args, stops, strict=False):
            places = [place for place in self._words if (argument.end_col_offset or 0) <= place < stop]
            word = self._words[places[0]] if places else None
            if is_name:
                if operand.kind != "name":
                    raise ExpressionError("a name must follow `as`.", operand.position)
                named, name = operands.pop(), Node("constant", operand.value, operand.position)
                operand = Node("operator", NAMED, named.position, (named, name))
            elif is_key:
                operand = Node("operator", "desc" if word == "desc" else "asc", operand.position, (operand,))
            operands.append(operand)
            if is_key:
                fits = word in DIRECTIONS
            else:
                is_last = argument is parsed.args[-1]
                if word in ("order by", NAMED) and is_last:
                    raise self._error(f"something must follow `{word}`.", places[0])
                fits = word == "order by" or (word == NAMED and not is_name)
            if fits:
                del self._words[places[0]]
            is_name, is_key = fits and word == NAMED, is_key or word == "order by"
        return replace(call, operands=tuple(operands))

    def _is_bracketed(self, node: ast.expr) -> bool:
        return self._code[: node.col_offset].rstrip().endswith("(")

    def _refuse_bare_conjunction(self, chain: ast.Compare) -> None:
        """Python reads `a < 1 & b < 2` as `a < (1 & b) < 2`, which nobody means."""
        for term in chain.comparators[:-1]:
            bracketed = self._is_bracketed(term)
            if isinstance(term, ast.BinOp) and isinstance(term.op, ast.BitAnd | ast.BitOr) and not bracketed:
                hint = "put brackets round each comparison beside & or |, or write and, or."
                raise self._error(hint, term.col_offset)
