"""Expressions in the form in which a plan carries them to tasks."""

import json
import pickle
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import cloudpickle

from skyjoin.errors import UsageError
from skyjoin.expressions.evaluation import Expression, refuse_unknown_functions
from skyjoin.expressions.operations import FUNCTIONS, Operation
from skyjoin.expressions.syntax import Node

_CONTEXT_CHARACTERS = 100


@dataclass(frozen=True)
class Formula:
    """A checked expression, or one part of an expression, such as the operand of an aggregate."""

    text: str
    option: str
    """What messages call the text."""
    tree_json: str
    names: tuple[str, ...]
    """The columns that the tree names."""
    inputs: tuple[str, ...]
    """What each of those is called among the output's inputs."""
    pickled_functions: bytes | None = None
    """Those that it calls, if the user's own may be among them."""

    @classmethod
    def of(
        cls,
        text: str,
        option: str,
        known: Collection[str],
        tree: Node | None = None,
        functions: Mapping[str, Operation] | None = None,
    ) -> Self:
        """Check `text`, or the part of it that `tree` is, against the `known` columns."""
        expression = Expression(text, option, known, tree, functions or FUNCTIONS)
        names = tuple(expression.columns)
        pickled = _pickled(expression.tree, functions) if functions else None
        start = 0
        if tree:
            # A query may have thousands of formulas, and each needs only the text that its messages show.
            positions = [node.position for node in tree.walk()]
            start = max(min(positions) - _CONTEXT_CHARACTERS, 0)
            text = text[start : max(positions) + _CONTEXT_CHARACTERS]
        return cls(text, option, json.dumps(_as_lists(expression.tree, start)), names, names, pickled)

    @cached_property
    def expression(self) -> Expression:
        functions = pickle.loads(self.pickled_functions) if self.pickled_functions else FUNCTIONS
        return Expression(self.text, self.option, self.names, _as_tree(json.loads(self.tree_json)), functions)

    @property
    def bare_input(self) -> str | None:
        """The column that is all there is to this formula, if there is one."""
        tree = self.expression.tree
        if tree.kind == "name" and self.names == (tree.value,):
            return self.inputs[0]
        return None

    def reading(self, input_names: Mapping[str, str]) -> Self:
        """This formula, with some of its columns taken from inputs of other names."""
        return replace(self, inputs=tuple(input_names.get(name, name) for name in self.names))


def with_hint_for_expression(error: UsageError, item: str, option: str, known: Collection[str]) -> UsageError:
    """The error for an item that names no column, and that may have been meant as an expression."""
    # `Mag (AB)` is rather a misspelt name.
    if " (" not in item:
        refuse_unknown_functions(item, option, known)
    return UsageError(f"{error} An expression needs `as NAME`.") if {*item} & {*"+-*/("} else error


def _pickled(tree: Node, functions: Mapping[str, Operation]) -> bytes | None:
    called = {str(node.value).rpartition(".")[2] for node in tree.walk() if node.kind == "call"}
    used = {name: function for name, function in functions.items() if name in called}
    if all(function is FUNCTIONS.get(name) for name, function in used.items()):
        return None
    return pickled_for_tasks(used)


def pickled_for_tasks(code: object) -> bytes:
    """The user's functions or kernels as bytes, which also works for those defined in a notebook."""
    try:
        return bytes(cloudpickle.dumps(code))
    except (TypeError, pickle.PicklingError) as error:
        raise UsageError(f"A kernel or function cannot be sent to the tasks: {error}.") from None


def _as_lists(node: Node, start: int) -> list[Any]:
    return [
        node.kind,
        node.value,
        node.position - start,
        [_as_lists(operand, start) for operand in node.operands],
    ]


def _as_tree(lists: list[Any]) -> Node:
    kind, value, position, operands = lists
    return Node(kind, value, position, tuple(map(_as_tree, operands)))
