"""What expressions meet in the rows that only the whole run can report or judge.

A task collects a tally and sends it to the driver, which adds them up.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum

import msgspec

from skyjoin.errors import UsageError
from skyjoin.wording import count_of


class TextKind(StrEnum):
    """What a value of a text column turns out to be."""

    NUMBER = "number"
    TEXT = "text"
    TIME = "time with no zone"
    UTC_TIME = "time in UTC"
    OFFSET_TIME = "time with an offset"


class Tally(msgspec.Struct):
    """It is false while it is empty."""

    unread: dict[str, int] = {}
    """How many values `to_number` and its like could not read, by the call."""
    examples: dict[str, dict[TextKind, str]] = {}
    """For each text column that is put in order, one value of each kind that it holds."""
    compared_times: dict[str, dict[TextKind, str]] = {}
    """For each comparison that guides a search, one time of each kind that either side holds."""

    def __bool__(self) -> bool:
        return bool(self.unread or self.examples or self.compared_times)

    def add(self, other: "Tally") -> None:
        """Take in another's findings. A column that then holds kinds with no common order is an error."""
        self.unread = dict(Counter(self.unread) + Counter(other.unread))
        for name, examples in other.examples.items():
            self.examples[name] = examples | self.examples.get(name, {})
            _refuse_mixed(name, self.examples[name])
        for comparison, examples in other.compared_times.items():
            self.compared_times[comparison] = examples | self.compared_times.get(comparison, {})
            _refuse_one_zone(self.compared_times[comparison])

    def notes(self) -> list[str]:
        """Sentences for the summary."""
        return [
            f"{call} could not read {count_of(count, 'value')}, taken as missing"
            for call, count in sorted(self.unread.items())
        ]


_CURRENT: ContextVar[Tally | None] = ContextVar("tally", default=None)


@contextmanager
def collecting() -> Iterator[Tally]:
    """The findings of all the expressions that are worked out in this block."""
    tally = Tally()
    token = _CURRENT.set(tally)
    try:
        yield tally
    finally:
        _CURRENT.reset(token)


def report(findings: Tally) -> None:
    """Add findings to the tally that is being collected. With none, they are only checked."""
    current = _CURRENT.get()
    (Tally() if current is None else current).add(findings)


def _refuse_one_zone(examples: dict[TextKind, str]) -> None:
    if TextKind.TIME in examples and TextKind.OFFSET_TIME in examples:
        raise UsageError(
            f"The condition on a pair compares times with no zone, such as {examples[TextKind.TIME]!r}, and "
            f"times that have one, such as {examples[TextKind.OFFSET_TIME]!r}. Give a zone to all or to "
            "none; to_time(column) gives times in UTC, and takes a time with no zone as UTC."
        )


def _refuse_mixed(name: str, examples: dict[TextKind, str]) -> None:
    times = [kind for kind in (TextKind.TIME, TextKind.UTC_TIME, TextKind.OFFSET_TIME) if kind in examples]
    others = [kind for kind in (TextKind.TEXT, TextKind.NUMBER) if kind in examples]
    first: TextKind
    second: TextKind
    if times and others:
        first, second, remedy = times[0], others[0], f"to_time({name}) reads the times alone"
    elif TextKind.NUMBER in examples and TextKind.TEXT in examples:
        first, second, remedy = TextKind.NUMBER, TextKind.TEXT, f"to_number({name}) reads the numbers alone"
    elif TextKind.TIME in examples and TextKind.OFFSET_TIME in examples:
        first, second = TextKind.TIME, TextKind.OFFSET_TIME
        remedy = f"to_time({name}) takes a time with no zone as UTC"
    else:
        return
    raise UsageError(
        f"{name} holds the {first} {examples[first]!r} and the {second} {examples[second]!r}, which have no "
        f"common order. {remedy}, and as_text({name}) orders it all as text."
    )
