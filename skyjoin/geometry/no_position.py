"""For rows that are only passed on, and need no position."""

from collections.abc import Mapping
from typing import ClassVar

import msgspec
import numpy as np

from skyjoin.geometry.contract import Located
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block


class NoColumns(msgspec.Struct, frozen=True, tag=True):
    position: ClassVar[tuple[()]] = ()
    names: ClassVar[list[str]] = []
    crs: ClassVar[None] = None
    to_crs: ClassVar[None] = None

    def doubt(self, counts: Mapping[str, int], digit: str) -> None:
        return None

    def __str__(self) -> str:
        return "no position is needed"


class NoGeometry:
    """The part of a geometry that reading asks for."""

    def locate(self, side: int, block: Block) -> Located:
        return Located({}, np.ones(len(block), bool), {})

    def aligned(self, side: int, located: Located) -> Located:
        return located

    def counts(self, rows: Rows) -> dict[str, int]:
        return {}
