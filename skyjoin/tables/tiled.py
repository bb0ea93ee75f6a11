"""What every tiled table answers: which of its leaves hold some keys, and the rows that have those keys.

A row's key is its order-29 HEALPix pixel, or a number past the sky if it has no position. A set of keys is
given by its ranges, as in `tiler.ranges`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.io import storage
from skyjoin.io.sources.blocks import Block, TypedBlock
from skyjoin.io.sources.source import Part, Source
from tiler import ranges

KEY, ID = "_healpix_29", "_ID"
TimeSpans = Sequence[tuple[float, float]]
"""Each is a first and a last time."""


class LeafRows(NamedTuple):
    """Some rows of one leaf or margin."""

    leaf: Part
    batch: pa.RecordBatch
    """`KEY`, `ID` and the columns that were asked for. It is never empty."""
    places: np.ndarray
    """Of each row in its file, from 0."""

    @property
    def keys(self) -> np.ndarray:
        return arrays.numbers(self.batch[KEY])

    def where(self, kept: np.ndarray) -> "LeafRows":
        return self if kept.all() else LeafRows(self.leaf, self.batch.filter(kept), self.places[kept])

    def block(self, schema: pa.Schema) -> TypedBlock:
        """The rows as a block of a split that is the whole file."""
        return TypedBlock(
            schema, arrays.numbers(self.batch[ID]), self.places, len(self.batch), [], self.batch
        )


class TiledTable(Source, frozen=True, kw_only=True):
    """A source whose parts are leaves: each holds the rows of one cell, and has that cell's `keys`."""

    position: tuple[str, str] | None
    """The columns of degrees that give the keys."""
    margins: tuple[Part, ...] = ()
    """For a cell, the rows that are just outside it."""
    margin_deg: float | None = None
    """How far the margins reach. None if there are none to rely on."""
    is_beside_cluster: bool = False
    """Whether it is remote, and a cluster's tasks read it for themselves."""

    def read(
        self,
        parts: Iterable[Part],
        columns: Sequence[str],
        block_bytes: int,
        wanted: np.ndarray = ranges.EVERYTHING,
        times: TimeSpans | None = None,
    ) -> Iterator[LeafRows]:
        """The rows of some leaves or margins whose keys are `wanted`. Other `times` may be skipped."""
        raise NotImplementedError

    def rows_in(
        self, wanted: np.ndarray, columns: Sequence[str], block_bytes: int, times: TimeSpans | None = None
    ) -> Iterator[LeafRows]:
        """The same, from all the leaves that can have such rows."""
        return self.read(overlapping(self.parts, wanted), columns, block_bytes, wanted, times)

    def blocks(
        self, leaf: Part, columns: Sequence[str], block_bytes: int, wanted: np.ndarray
    ) -> Iterator[Block]:
        """A leaf's rows whose keys are `wanted`, as the blocks of a split that is the whole file."""
        return (rows.block(self.schema) for rows in self.read([leaf], columns, block_bytes, wanted))

    def narrowed_to(self, wanted: np.ndarray) -> Self:
        """The table without the leaves that have none of the `wanted` keys."""
        return msgspec.structs.replace(self, parts=tuple(overlapping(self.parts, wanted)))

    def for_cluster(self) -> Self:
        """A remote table stays where it is. Of a local one, the cluster is sent only the leaves."""
        if storage.is_remote(self.first_uri):
            return msgspec.structs.replace(self, is_beside_cluster=True)
        return msgspec.structs.replace(self, margins=(), margin_deg=None)

    @property
    def is_for_tasks_alone(self) -> bool:
        return self.is_beside_cluster

    @property
    def file_names(self) -> list[str]:
        return [*super().file_names, *(margin.name for margin in self.margins)]


def overlapping(leaves: Sequence[Part], wanted: np.ndarray) -> list[Part]:
    """Those of the leaves whose cells have some of the `wanted` keys."""
    return [leaves[number] for number in numbers_overlapping([leaf.keys for leaf in leaves], wanted)]


def numbers_overlapping(cells: Sequence[tuple[int, int] | None], wanted: np.ndarray) -> list[int]:
    """The places in `cells` of those that have some of the `wanted` keys."""
    starts, stops = np.array(cells, np.int64).reshape(-1, 2).T
    return list(np.flatnonzero(ranges.overlaps(wanted, starts, stops)).tolist())
