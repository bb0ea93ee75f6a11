"""From a query's text to its clauses. The expressions in them have a parser of their own.

[[SELECT] item, ...] FROM table[(option, ...)] [AS name], ... [WHERE condition] [GROUP BY key, ...]
[ORDER BY key [ASC | DESC], ...] [LIMIT count] [INTO table]
"""

import math
import re
from itertools import accumulate, pairwise
from typing import NamedTuple

from skyjoin import angles
from skyjoin.errors import suggestion
from skyjoin.expressions import syntax
from skyjoin.expressions.syntax import ExpressionError, Node

MAX_LENGTH = 100_000
MAX_TABLES = 32
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|`[^`]+`|[\w.]+|\S""")
_NAME = re.compile(r"[^\W0-9]\w*")
_CLAUSES = ("select", "from", "where", "group by", "order by", "limit", "into")
_OPTIONS = ("inner", "outer", "matchedto", "nmax", "dmax", "nomotion")
Tokens = list[re.Match[str]]


class Name(NamedTuple):
    text: str
    position: int


class Item(NamedTuple):
    name: Name
    """The alias, or the expression as written. For a star, its table, which may be empty."""
    tree: Node | None
    """None for a star."""
    is_alias: bool = False


class FromTable(NamedTuple):
    table: Name
    name: Name
    """What the query calls it."""
    is_outer: bool = False
    matched_to: Name | None = None
    nmax: int = 1
    dmax: str = "1arcsec"
    """As written, since only the tables can tell which units it may have."""
    applies_motions: bool = True


class Statement(NamedTuple):
    items: list[Item]
    tables: list[FromTable]
    where: Node | None
    group_by: list[Node]
    order_by: list[tuple[Node, bool]]
    """Each key, and whether it descends."""
    limit: int | None
    into: Name | None


def parse(text: str) -> Statement:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"it is longer than the limit of {MAX_LENGTH} characters.", 0)
    clauses = _clauses(list(_TOKEN.finditer(text.rstrip().removesuffix(";"))), len(text.rstrip()))
    items = list(map(_item, _listed(clauses["select"]))) if "select" in clauses else [Item(Name("", 0), None)]
    tables = [_table(tokens) for tokens in _listed(clauses["from"])]
    if len(tables) > MAX_TABLES:
        raise ExpressionError(
            f"a query joins at most {MAX_TABLES} tables.", tables[MAX_TABLES].table.position
        )
    where = _expression(clauses["where"]) if "where" in clauses else None
    into = _name(clauses["into"], "a table's name") if "into" in clauses else None
    group_by, order_by = (
        _listed(clauses[word]) if word in clauses else [] for word in ("group by", "order by")
    )
    if (limit := clauses.get("limit")) and not (
        len(limit) == 1 and re.fullmatch(r"[0-9]{1,18}", limit[0][0])
    ):
        raise ExpressionError("LIMIT takes one whole number.", limit[0].start())
    keys = list(map(_expression, group_by)), list(map(_directed, order_by))
    return Statement(items, tables, where, *keys, int(limit[0][0]) if limit else None, into)


def _directed(tokens: Tokens) -> tuple[Node, bool]:
    direction = tokens[-1][0].lower() if len(tokens) > 1 else ""
    return _expression(tokens[:-1] if direction in ("asc", "desc") else tokens), direction == "desc"


def _keyword(tokens: Tokens, number: int, clause: str) -> str:
    """`group`, `order` and `limit` may also be names, which neither BY nor a number follows."""
    word, following = [*(token[0].lower() for token in tokens[number : number + 2]), ""][:2]
    is_number = following[:1].isdigit() or (following == "-" and clause == "from")
    is_call = word == "where" and following == "(" and clause != "from"
    if is_call or (word == "limit" and not is_number):
        return ""
    return f"{word} by" if following == "by" and word in ("group", "order") else word


def _clauses(tokens: Tokens, end: int) -> dict[str, Tokens]:
    clauses: dict[str, Tokens] = {"select": []}
    current, starts = "select", {"select": 0}
    for number, (token, depth) in enumerate(zip(tokens, _depths(tokens), strict=True)):
        word = _keyword(tokens, number, current)
        # In brackets, ORDER BY is an aggregate's own.
        if word not in _CLAUSES or (word == "order by" and depth > 0):
            if token.end() > starts[current]:
                clauses[current].append(token)
        elif number and _CLAUSES.index(word) <= _CLAUSES.index(current):
            order = f"The order is {', '.join(_CLAUSES).upper()}. Put a column of that name in backticks."
            raise ExpressionError(f"{word.upper()} is out of place. {order}", token.start())
        else:
            clauses = clauses if number else {}
            current, clauses[word], starts[word] = word, [], tokens[number + word.count(" ")].end()
    if "from" not in clauses:
        near = next((token for token in tokens if token[0].lower() in ("form", "frm", "fro", "fom")), None)
        raise ExpressionError("a query needs FROM and a table.", near.start() if near else end)
    for word, own in clauses.items():
        if not own:
            raise ExpressionError(f"something must follow {word.upper()}.", starts[word])
    return clauses


def _depths(tokens: Tokens) -> list[int]:
    """How many brackets are open after each token."""
    return list(accumulate((token[0] in ("(", "[")) - (token[0] in (")", "]")) for token in tokens))


def _outside_brackets(tokens: Tokens, word: str) -> list[int]:
    """The places of the word where no bracket is open."""
    depths = _depths(tokens)
    return [number for number, token in enumerate(tokens) if token[0].lower() == word and depths[number] <= 0]


def _listed(tokens: Tokens) -> list[Tokens]:
    """The parts between the commas that are outside any bracket."""
    commas = [-1, *_outside_brackets(tokens, ",")]
    for start, stop in pairwise([*commas, len(tokens)]):
        if stop == start + 1:
            raise ExpressionError("there is one comma too many.", tokens[max(start, 0)].start())
    return [tokens[start + 1 : stop] for start, stop in pairwise([*commas, len(tokens)])]


def _written(tokens: Tokens) -> str:
    return tokens[0].string[tokens[0].start() : tokens[-1].end()]


def _expression(tokens: Tokens) -> Node:
    return syntax.parse(_written(tokens), tokens[0].start())


def _name(tokens: Tokens, what: str) -> Name:
    if not (_NAME.fullmatch(tokens[0][0]) or re.fullmatch("`.+`", tokens[0][0], re.DOTALL)):
        raise ExpressionError(f"{what} is wanted here.", tokens[0].start())
    if len(tokens) > 1:
        hint = syntax.sql_hint(tokens[1][0]) or suggestion(tokens[1][0], ("WHERE", "INTO", "AS"))
        raise ExpressionError(f"{tokens[1][0][:40]!r} cannot follow {what}.{hint}", tokens[1].start())
    return Name(tokens[0][0].strip("`"), tokens[0].start())


def _aliased(tokens: Tokens) -> tuple[Tokens, Name | None]:
    place = next(iter(_outside_brackets(tokens, "as")), None)
    if place is None:
        return tokens, None
    if place in (0, len(tokens) - 1):
        raise ExpressionError("AS goes between something and its new name.", tokens[place].start())
    return tokens[:place], _name(tokens[place + 1 :], "a name")


def _item(tokens: Tokens) -> Item:
    tokens, alias = _aliased(tokens)
    written, position = _written(tokens), tokens[0].start()
    if star := re.fullmatch(r"(?:(\w+)\.)?\*", written):
        if alias:
            raise ExpressionError("a star stands for many columns, and takes no name.", alias.position)
        return Item(Name(star[1] or "", position), None)
    tree = _expression(tokens)
    is_quoted = len(tokens) == 1 and tree.kind == "name"
    return Item(alias or Name(str(tree.value) if is_quoted else written, position), tree, alias is not None)


def _table(tokens: Tokens) -> FromTable:
    tokens, alias = _aliased(tokens)
    has_options = len(tokens) > 1 and tokens[1][0] == "("
    table = _name(tokens[:1] if has_options else tokens, "a table's name")
    found = FromTable(table, alias or table)
    if not has_options:
        return found
    close = next((number for number, token in enumerate(tokens) if token[0] == ")"), None)
    if close is None:
        raise ExpressionError("this bracket is never closed.", tokens[1].start())
    _name([tokens[0], *tokens[close + 1 :]], "a table's options")
    options = _listed(tokens[2:close]) if close > 2 else []
    for option in options:
        found = _with_option(found, option)
    for option in options:
        if option[0][0].lower() in ("nmax", "dmax", "nomotion") and not found.matched_to:
            raise ExpressionError(f"{option[0][0]} goes with matchedto=TABLE.", option[0].start())
    return found


def _with_option(table: FromTable, tokens: Tokens) -> FromTable:
    word, position = tokens[0][0].lower(), tokens[0].start()
    if word not in _OPTIONS:
        raise ExpressionError(f"there is no option {word[:40]!r}.{suggestion(word, _OPTIONS)}", position)
    if word in ("inner", "outer"):
        _name(tokens, word)
        return table._replace(is_outer=word == "outer")
    if word == "nomotion":
        _name(tokens, word)
        return table._replace(applies_motions=False)
    if len(tokens) < 3 or tokens[1][0] != "=":
        raise ExpressionError(f"write {word}=VALUE.", position)
    if word == "matchedto":
        return table._replace(matched_to=_name(tokens[2:], "a table's name"))
    if word == "dmax":
        size = _written(tokens[2:]).strip("\"'")
        degrees = angles.in_degrees(size, "arcsec")
        if degrees is None or not 0 <= degrees < math.inf:
            raise ExpressionError("dmax must be a size from 0, such as 5arcsec or 500m.", tokens[2].start())
        return table._replace(dmax=size)
    has_unit = re.search(r"\d\s*[^\W\d]+$", _written(tokens[2:]))
    count = None if has_unit else _expression(tokens[2:]).value
    if type(count) is not int or not 1 <= count < 2**31:
        raise ExpressionError("nmax must be a whole number from 1.", tokens[2].start())
    return table._replace(nmax=count)
