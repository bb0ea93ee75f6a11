"""What the names in a query stand for: tables, the links between them, columns, aliases and functions."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from joiner.pairs import LEFT
from skyjoin.errors import suggestion
from skyjoin.expressions.evaluation import is_function, plain_name, refuse_quoted_column, unknown
from skyjoin.expressions.members import owner_of
from skyjoin.expressions.operations import CONSTANTS, TEXT_FUNCTIONS, Operation
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.io.sources.source import Source
from skyjoin.query import matched_to
from skyjoin.query.parser import FromTable, Item, Name, Statement
from skyjoin.query.program import DIST, ISNULL, NR, Member
from skyjoin.results.aggregates import calls
from skyjoin.store.layout.manifest import Table
from skyjoin.store.layout.snapshots import Snapshot


class Binding:
    def __init__(self, statement: Statement, snapshot: Snapshot, functions: Mapping[str, Operation]) -> None:
        self._snapshot, self._functions = snapshot, functions
        self.tables: dict[str, Table] = {}
        """By the names that the query gives them, in the order of FROM."""
        for entry in statement.tables:
            self._add_table(entry)
        self.sources: list[Source] = []
        self.fields: dict[str, pa.Field] = {}
        """Every column that the query can name, by slot."""
        self._members = self._joined(statement.tables)
        self.used: set[str] = set()
        """The slots that the query names."""
        self._aliases: dict[str, str] = {}
        self.outputs: dict[str, Node] = {}
        self.taken = {
            *functions,
            *(field.name for field in self.fields.values() if pa.types.is_nested(field.type)),
        }
        """Names that are called, and are no aggregates."""
        for item in statement.items:
            self._add_item(item)
        self.where = statement.where and self._bound(statement.where)
        self.group_by = list(map(self._key, statement.group_by))
        self.order_by = [self._key(tree) for tree, _ in statement.order_by]

    def _key(self, tree: Node) -> Node:
        """A whole number is the place of an output column."""
        if tree.kind != "constant":
            return self._bound(tree)
        if type(tree.value) is not int:
            raise ExpressionError("this is the same for every row. Put a name in `backticks`.", tree.position)
        if not 1 <= tree.value <= len(self.outputs):
            raise ExpressionError(f"there is no column {tree.value}.", tree.position)
        return Node("name", f"#{tree.value - 1}", tree.position)

    def members(self, with_times: bool, with_space: bool) -> list[Member]:
        """In the order of joining, each with the columns that the query, its joins and its bounds need."""
        matched = [member for member in self._members[1:] if member.pairs_source is None]
        placed = {member.parent for member in matched}
        if with_space:
            placed.add(self._members[0].name)
        members = []
        for member in self._members:
            table = self.tables[member.name]
            more = [table.time] if with_times else []
            if member.name in placed:
                more += table.position or ()
            for child in matched:
                if child.parent == member.name and child.criterion:
                    more += child.criterion.columns(LEFT)
            names = (name for name in table.schema.names if member.slot(name) in self.used or name in more)
            members.append(member._replace(columns=tuple(names)))
        return members

    def _add_table(self, entry: FromTable) -> None:
        known, (name, position) = self._snapshot.manifest.tables, entry.table
        if name not in known:
            raise ExpressionError(f"there is no table {name!r}.{suggestion(name, known)}", position)
        if entry.name.text in self.tables or not entry.name.text.isidentifier():
            raise ExpressionError(
                "each table needs a plain name of its own. Give one with AS.", entry.name.position
            )
        self.tables[entry.name.text] = self._snapshot.table(name)

    def _joined(self, entries: list[FromTable]) -> list[Member]:
        if entries[0].is_outer or entries[0].matched_to:
            raise ExpressionError(
                "the first table takes no options: the others join it.", entries[0].table.position
            )
        members, waiting = [self._member(entries[0])], entries[1:]
        while waiting:
            joined = [name for name in self.tables if any(member.name == name for member in members)]
            ready = ((entry, parent) for entry in waiting for parent in joined if self._joins(entry, parent))
            entry, parent = next(ready, (waiting[0], None))
            if parent is None:
                raise self._unjoined(entry, joined)
            members.append(self._member(entry, parent))
            waiting.remove(entry)
        return members

    def _joins(self, entry: FromTable, parent: str) -> bool:
        if entry.matched_to:
            return entry.matched_to.text == parent
        return self._snapshot.manifest.link_between(self.tables[parent].name, entry.table.text) is not None

    def _unjoined(self, entry: FromTable, joined: list[str]) -> ExpressionError:
        if entry.matched_to:
            name, position = entry.matched_to
            return ExpressionError(
                f"{name!r} is not among the tables joined so far.{suggestion(name, joined)}", position
            )
        name, position = entry.table
        can_match = self.tables[entry.name.text].position and self.tables[joined[0]].position
        remedy = "Run skyjoin link" + (
            f", or write {name}(matchedto={joined[0]})." if can_match else " --on KEY."
        )
        return ExpressionError(f"{name} has no link to {' or '.join(joined)}. {remedy}", position)

    def _member(self, entry: FromTable, parent: str = "") -> Member:
        table = self.tables[entry.name.text]
        member = Member(entry.name.text, len(self.sources), (), parent, None, entry.is_outer, entry.nmax)
        self.sources.append(self._snapshot.source(table))
        added = {ISNULL: pa.bool_()} | ({NR: pa.int64(), DIST: pa.float64()} if parent else {})
        if entry.matched_to:
            for one in (table, self.tables[parent]):
                if not one.position:
                    raise ExpressionError(
                        f"{one.name} has no positions to match by.", entry.matched_to.position
                    )
            criterion = matched_to.criterion_for(
                entry, self._snapshot.source(self.tables[parent]), self.sources[-1]
            )
            member = member._replace(criterion=criterion)
        elif parent:
            link = self._snapshot.manifest.link_between(self.tables[parent].name, table.name)
            assert link
            member = member._replace(pairs_source=len(self.sources))
            side = link.tables.index(self.tables[parent].name)
            self.sources.append(self._snapshot.source(self._snapshot.pairs(link, side)))
            if link.kind == "key":
                del added[DIST]
        for field in (*(pa.field(*pair) for pair in added.items()), *table.schema):
            self.fields[member.slot(field.name)] = field
        return member

    def _add_item(self, item: Item) -> None:
        prefix, position = item.name
        if item.tree:
            self._add_output(item.name, self._bound(item.tree))
            self._aliases |= {item.name.text: f"#{len(self.outputs) - 1}"} if item.is_alias else {}
            return
        if prefix and prefix not in self.tables:
            raise ExpressionError(f"{prefix!r} is not in FROM.{suggestion(prefix, self.tables)}", position)
        for number, name in enumerate([prefix] if prefix else self.tables):
            for field in self.tables[name].columns:
                slot = f"{name}.{field.name}"
                self.used.add(slot)
                self._add_output(
                    Name(slot if prefix or number else field.name, position), Node("name", slot, position)
                )

    def _add_output(self, name: Name, tree: Node) -> None:
        if name.text in self.outputs:
            raise ExpressionError(
                f"two columns would be named {name.text!r}. Rename one with AS.", name.position
            )
        self.outputs[name.text] = tree

    def _slot_of(self, name: str) -> str | None:
        slots = [name, *(f"{table}.{name}" for table in self.tables)]
        return next((slot for slot in slots if slot in self.fields), None)

    def _member_of_column(self, name: str) -> str | None:
        """The name with its column's slot in front, if it is `column.member` or `table.column.member`."""
        for full_name in (name, *(f"{table}.{name}" for table in self.tables)):
            slot = owner_of(full_name, self.fields)
            if slot and not pa.types.is_primitive(self.fields[slot].type):
                self.used.add(slot)
                return full_name
        return None

    def _bound(self, node: Node) -> Node:
        column_names = {field.name for field in self.fields.values()}
        refuse_quoted_column(node, {*column_names, *self.fields, *self._aliases})
        name, aliases = str(node.value), self._aliases
        if calls.function_in(node, self.taken):
            # In `mean(mag) AS mag, std(mag)`, both read the column.
            self._aliases = {alias: slot for alias, slot in aliases.items() if not self._slot_of(alias)}
        operands, self._aliases = tuple(map(self._bound, node.operands)), aliases
        is_own = self._functions.get(name) is not TEXT_FUNCTIONS.get(name)
        columns = () if is_own else column_names
        is_called = is_function(node, self._functions, columns) or calls.function_in(node, self.taken)
        if node.kind not in ("name", "call") or is_called:
            return replace(node, operands=operands)
        if slot := self._aliases.get(name) or self._slot_of(name):
            self.used.add(slot)
            return replace(node, value=slot, operands=operands)
        if member := self._member_of_column(name):
            return replace(node, value=member, operands=operands)
        if node.kind == "name" and plain_name(node) in CONSTANTS:
            return Node("constant", CONSTANTS[plain_name(node)], node.position)
        known = [
            *self._aliases,
            *(self.fields if "." in name else (field.name for field in self.fields.values())),
        ]
        raise unknown(node, known if node.kind == "name" else [*known, *self._functions])
