"""What a runner does, and what it tells whoever is watching."""

from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from skyjoin.engine import steps
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle.messaging import Mail
from skyjoin.io.sources.reading import read_piece
from skyjoin.io.sources.source import Piece


class Runner(Protocol):
    def run(
        self, job: Job, pieces: Sequence[Piece], own_pieces: bool = False, text_file: Path | None = None
    ) -> Generator[Mail, None, None]:
        """Run the plan's steps on the pieces, and give the mail for the driver by step, then by key.

        A runner may cut text in its own way, unless `own_pieces` says that identities depend on these.
        It may append results to `text_file` itself, if the caller appends each that it is given at once.
        """

    def close(self) -> None: ...


class Progress:
    """Watches nothing. The command line has one that draws."""

    def start(self, step: str, tasks: int | None) -> None:
        pass

    def advance(self) -> None:
        pass


def map_piece(job: Job, piece: Piece) -> Iterator[Mail]:
    source = job.plan.sources[piece.source]
    read = read_piece(source, piece, job.columns_read(piece.source), job.plan.budget.block_bytes)
    return steps.mapper(job.plan.steps[0])(job, piece, read)
