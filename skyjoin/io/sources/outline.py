"""An input of which only as much has been read as a plan needs, so that the plan can say what to skip."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources import opening, skipping
from skyjoin.io.sources.listing import Listing
from skyjoin.io.sources.source import Source
from skyjoin.io.statistics import Sieve
from skyjoin.io.workspace import Workspace


@dataclass(frozen=True)
class Outline(ABC):
    source: Source
    """It has the input's columns and, unless it `lacks_rows`, its first rows."""

    @property
    @abstractmethod
    def can_skip(self) -> bool:
        """Whether a sieve could spare any reading."""

    @property
    def size_bytes(self) -> int:
        """About that of the whole input."""
        return self.source.memory_bytes

    @property
    def lacks_rows(self) -> bool:
        """Whether the columns come from a description, so that a plan for them has yet to be confirmed."""
        return False

    def with_rows(self) -> "Outline":
        return self

    @abstractmethod
    def opened(self, sieve: Sieve | None) -> Source:
        """The input, without what the sieve rules out."""


@dataclass(frozen=True)
class Whole(Outline):
    """An input that is read as it is."""

    @property
    def can_skip(self) -> bool:
        return False

    def opened(self, sieve: Sieve | None) -> Source:
        return self.source


@dataclass(frozen=True)
class Files(Outline):
    """Files whose descriptions have been read. Of a layer with an index, only the first rows have been."""

    name: str
    listing: Listing
    options: ReadOptions
    workspace: Workspace
    on_cluster: bool

    @classmethod
    def of(
        cls,
        given: str | os.PathLike[str],
        listing: Listing,
        options: ReadOptions,
        workspace: Workspace,
        on_cluster: bool,
    ) -> "Files":
        head = opening.open_source(given, replace(options, only_head=True), workspace, on_cluster, listing)
        return cls(head, os.fspath(given), listing, options, workspace, on_cluster)

    @property
    def _is_partial(self) -> bool:
        return any(part.is_partial for part in self.source.parts)

    @property
    def can_skip(self) -> bool:
        return self._is_partial or skipping.has_row_groups(self.source)

    @property
    def size_bytes(self) -> int:
        return sum(
            part.memory_bytes * (part.indexed_rows or part.extent) // max(part.extent, 1)
            for part in self.source.parts
        )

    def opened(self, sieve: Sieve | None) -> Source:
        source = self.source
        if self._is_partial:
            options = replace(self.options, sieve=sieve)
            source = opening.open_source(self.name, options, self.workspace, self.on_cluster, self.listing)
        if sieve and skipping.has_row_groups(source):
            source = skipping.sieved(source, sieve)
        return skipping.with_share_read(skipping.measured(source))
