"""Threads that share the driver's work on a result. Arrow and numpy let go of the GIL while they work."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Done = TypeVar("Done")

_allowed = ContextVar("allowed_threads", default=1)


@contextmanager
def allowing(count: int) -> Iterator[None]:
    """Let `in_order` use so many threads within the block. Elsewhere, as in a task, they have one."""
    token = _allowed.set(count)
    try:
        yield
    finally:
        _allowed.reset(token)


def allowed() -> int:
    return _allowed.get()


def in_order(
    work: Callable[[Item], Done], items: Iterable[Item], most_ahead: int
) -> Generator[Done, None, None]:
    """As `map`, but with threads at work on up to `most_ahead` items while the next is taken.

    `items` is read by the caller's thread alone, so it may be a running job.
    """
    if allowed() == 1:
        yield from map(work, items)
        return
    started: deque[Future[Done]] = deque()
    pool = ThreadPoolExecutor(allowed())
    try:
        for item in items:
            started.append(pool.submit(work, item))
            del item
            while started and (len(started) > most_ahead or started[0].done()):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
