"""What tasks tell the driver besides results: counts and rejected rows."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from dedup.one_to_one import IdSet
from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import sorting, spill
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.expressions import tally
from skyjoin.io import storage
from skyjoin.io.text import fields as text_fields
from skyjoin.io.text import writer as text_writer


class Reports:
    def __init__(self, job: Job) -> None:
        self.counts: Counter[str] = Counter()
        self.expressions = tally.Tally()
        self._job = job
        self._lines: Counter[tuple[int, int, int]] = Counter()
        self._seen_once, self._seen_twice = IdSet(), IdSet()
        self._rejects: list[Path] = []

    def take(self, message: Message) -> None:
        batch = message.batch
        if message.kind == "counts":
            for name, count in zip(batch["name"].to_pylist(), batch["count"].to_pylist(), strict=True):
                self.counts[name] += count
        elif message.kind == "tally":
            self._tally(arrays.numbers(batch["id"]))
        elif message.kind == "findings":
            for text in batch["json"].to_pylist():
                self.expressions.add(msgspec.json.decode(text, type=tally.Tally))
        elif message.kind == "lines":
            for entry in batch.to_pylist():
                self._lines[entry["source"], entry["part"], entry["start"]] += entry["lines"]
        elif message.kind == "rejects":
            self._rejects.append(self._job.scratch / f"rejects-{len(self._rejects)}")
            spill.write([message], self._rejects[-1])

    def _tally(self, mentions: np.ndarray) -> None:
        """Count the identities that are mentioned more than once."""
        ids, counts = np.unique(mentions, return_counts=True)
        several = ids[((counts > 1) | self._seen_once.holds(ids)) & ~self._seen_twice.holds(ids)]
        self.counts["several"] += len(several)
        self._seen_once.add(ids)
        self._seen_twice.add(several)

    def write_rejects(self, uri: str) -> None:
        delimiter = "," if uri.lower().endswith(".csv") else "\t"
        path = self._job.scratch / "rejects"
        with path.open("wb") as file:
            file.write(text_writer.header_line(["file", "line", "reason", "row"], delimiter))
            for fields in self._rejected_rows():
                file.write(arrays.bytes_and_offsets(text_writer.lines(fields, delimiter))[0].data)
        storage.put(path, uri)

    def _rejected_rows(self) -> Iterator[list[pa.Array | bytes]]:
        plan, frames = self._job.plan, [np.zeros(0, spill.FRAME)]
        for number, path in enumerate(self._rejects):
            frames.append(spill.index_of(path))
            frames[-1]["file"] = number
        lines_before, running = {}, Counter[tuple[int, int]]()
        for (source, part, start), lines in sorted(self._lines.items()):
            lines_before[source, part, start] = running[source, part]
            running[source, part] += lines
        spilled = spill.Spilled(list(map(str, self._rejects)), np.concatenate(frames))
        keys = ("source", "part", "start", "line")
        for batch in sorting.sorted_batches(spilled, keys, plan.budget.block_bytes, self._job.scratch):
            splits, split_of = np.unique(
                [arrays.numbers(batch[key]) for key in keys[:3]], axis=1, return_inverse=True
            )
            known = [tuple(split) for split in splits.T.tolist()]
            names = pa.array(
                [plan.sources[source].parts[part].name for source, part, _ in known], pa.large_string()
            )
            numbers = (
                np.array([lines_before[split] for split in known])[split_of]
                + arrays.numbers(batch["line"])
                + 1
            )
            columns = (
                names.take(split_of),
                pa.array(numbers).cast(pa.large_string()),
                batch["reason"],
                batch["row"],
            )
            yield [arrays.joined(text_fields.escaped(column), b"\t") for column in columns]
