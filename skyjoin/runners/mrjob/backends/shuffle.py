"""The shuffle on one machine. Only the lines' places are sorted, and each line is copied once."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from skyjoin.runners.mrjob.tasks import lines


class _ByteRange(NamedTuple):
    path: str
    offset: int
    size_bytes: int

    def read(self) -> bytes:
        with open(self.path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), self.size_bytes, self.offset)


def deal(paths: Sequence[str], reducer_inputs: Iterator[IO[bytes]], most_reducers: int) -> int:
    """Give each reducer a run of whole keys, of about equal size. Returns how many got any."""
    keys, total_bytes = iter(_places_by_address(paths)), sum(map(os.path.getsize, paths))
    done_bytes = count = 0
    while done_bytes < total_bytes:
        count += 1
        with next(reducer_inputs) as file:
            for places in keys:
                done_bytes += sum(file.write(place.read()) for place in places)
                if done_bytes * most_reducers >= total_bytes * count:
                    break
    return count


def _places_by_address(paths: Sequence[str]) -> list[list[_ByteRange]]:
    found: dict[tuple[int, int], list[_ByteRange]] = defaultdict(list)
    for path in paths:
        with open(path, "rb", lines.BUFFER_BYTES) as file:
            offset = 0
            for line in file:
                found[lines.address_of(line)].append(_ByteRange(path, offset, len(line)))
                offset += len(line)
    return [found[address] for address in sorted(found)]
