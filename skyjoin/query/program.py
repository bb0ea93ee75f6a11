"""The tables of a query, and how they join, as tasks need to know them. A slot is `TABLE.column`."""

import math
import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skyjoin.criteria.sky.radius import WithinRadius
from skyjoin.query.limits import Limits
from skyjoin.results.formulas import Formula
from skyjoin.store.operation import TableStages

ISNULL, NR, DIST = "ISNULL", "_NR", "_DIST"


class MotionBounds(NamedTuple):
    """How far proper motions can take any row of a table from where it is stored."""

    shift_deg: float = 0.0
    """Where all its rows go to one epoch."""
    speed_deg_per_year: float = 0.0
    """Where each row goes to its partner's epoch, from one between these two years."""
    first_year: float = math.inf
    last_year: float = -math.inf

    def union(self, other: "MotionBounds") -> "MotionBounds":
        return MotionBounds(
            max(self.shift_deg, other.shift_deg),
            max(self.speed_deg_per_year, other.speed_deg_per_year),
            min(self.first_year, other.first_year),
            max(self.last_year, other.last_year),
        )


class Member(NamedTuple):
    """One table of FROM, and how it joins the rows so far."""

    name: str
    source: int
    columns: tuple[str, ...]
    """The stored ones that are read, besides keys and identities."""
    parent: str = ""
    pairs_source: int | None = None
    """The stored link. Without one, the table is matched on the fly."""
    is_outer: bool = False
    nmax: int = 1
    criterion: WithinRadius | None = None
    """Of a match on the fly, with the parent on the left."""
    motion_bounds: MotionBounds = MotionBounds()
    early_filters: tuple[Formula, ...] = ()
    """Parts of WHERE that can be tested once this table is joined, which spares the later joins work."""

    def slot(self, column: str) -> str:
        return f"{self.name}.{column}"


class Program(NamedTuple):
    members: list[Member]
    """In the order of joining."""
    limits: Limits
    keys: np.ndarray
    """Ranges that hold the first table's rows in bounds."""
    kernels: tuple[tuple[Any, ...], ...] = ()


@dataclass(frozen=True)
class ProgramStages(TableStages):
    """What a query's stages read of the plan. `operation.Scan` adds the stages."""

    pickled: bytes
    """The program, which JSON cannot hold, since it may have the user's kernels."""
    code_digest: str = ""
    """Of the user's code, so that a work folder never gives the results of an older version."""

    @cached_property
    def program(self) -> Program:
        found: Program = pickle.loads(self.pickled)
        return found
