"""The stages by the names that plans use, and the order in which each mode runs them."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import NamedTuple, cast

from skyjoin.engine.job import Job
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.contract import LEFT, RIGHT, Match
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split

Mapper = Callable[[Job, Split, Iterator[Block]], Iterator[Message]]
Reducer = Callable[[Job, int, Inbox], Iterator[Message]]


class Step(NamedTuple):
    module: str
    function: str
    single: bool = False
    """Whether one reducer does it all."""


_STAGES, _STORE, _QUERY = "skyjoin.operations.match", "skyjoin.store", "skyjoin.query"
LATER_KERNELS = tuple(f"kernel{number}" for number in range(2, 17))
# A name has at most 10 letters, which is what a spill file's index holds.
STEPS = {
    "survey": Step("skyjoin.engine.planning.survey", "survey"),
    "tile": Step(f"{_STAGES}.tile", "tile"),
    "broadcast": Step(f"{_STAGES}.tile", "broadcast"),
    "join": Step(f"{_STAGES}.join", "join"),
    "dedup": Step(f"{_STAGES}.dedup", "dedup"),
    "settle": Step(f"{_STAGES}.one_to_one", "settle", single=True),
    "attach": Step(f"{_STAGES}.one_to_one", "attach"),
    "unmatched": Step(f"{_STAGES}.unmatched", "unmatched"),
    "order": Step("skyjoin.engine.output.ordering", "order"),
    "connect": Step("skyjoin.operations.group", "connect"),
    "merge": Step("skyjoin.operations.group", "merge", single=True),
    "label": Step("skyjoin.operations.group", "label"),
    "strips": Step("skyjoin.operations.density", "strips"),
    "count": Step("skyjoin.operations.density", "count"),
    "stored": Step(f"{_STAGES}.stored", "stored"),
    "meet": Step(f"{_STAGES}.stored", "meet"),
    "extents": Step(f"{_STAGES}.stored", "extents"),
    "import": Step(f"{_STORE}.dealing", "deal"),
    "pairs": Step(f"{_STORE}.links", "pairs"),
    "keys": Step(f"{_STORE}.key_join", "keys"),
    "equate": Step(f"{_STORE}.key_join", "equate"),
    "members": Step(f"{_STORE}.objects", "members"),
    "average": Step(f"{_STORE}.objects", "average"),
    "cells": Step(f"{_STORE}.cells", "cells"),
    "cover": Step(f"{_STORE}.footprint", "cover"),
    "select": Step(f"{_QUERY}.scan", "select"),
    "kernel1": Step(f"{_QUERY}.kernels", "first"),
    **{name: Step(f"{_QUERY}.kernels", "later") for name in LATER_KERNELS},
}


def mapper(name: str) -> Mapper:
    return cast(Mapper, getattr(import_module(STEPS[name].module), STEPS[name].function))


def reducer(name: str) -> Reducer:
    return cast(Reducer, mapper(name))


def for_match(match: Match, broadcast: int | None, ordered: bool) -> tuple[str, ...]:
    """A broadcast needs no later step unless the small side's best matches or unmatched rows are wanted."""
    steps = ["tile", "join"] if broadcast is None else ["broadcast"]
    if match.find == "one-to-one":
        steps += ["settle", "attach"]
    elif broadcast is None or (match.wants_nearest and broadcast == match.owner):
        steps += ["dedup"]
    undecided = [LEFT, RIGHT] if len(steps) > 1 else [broadcast]
    steps += ["unmatched"] * any(side in undecided and match.keeps_unmatched(side) for side in (LEFT, RIGHT))
    return (*steps, *["order"] * ordered)


def for_groups(ordered: bool) -> tuple[str, ...]:
    return ("tile", "connect", "merge", "label", *["order"] * ordered)
