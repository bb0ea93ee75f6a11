"""The errors that skyjoin raises. Each message is written for the user to read."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class SkyjoinError(Exception):
    """The base of all the project's errors."""


class UsageError(SkyjoinError, ValueError):
    """An option, expression or query is wrong, or an input leaves open something that an option settles."""


class InputError(SkyjoinError):
    """An input is missing, unreadable, malformed or past a limit."""


class OutputError(SkyjoinError):
    """The result cannot be written as asked."""


class TaskError(SkyjoinError):
    """A task failed for a reason outside the data, such as a dead worker or a full disk."""


class SkyjoinWarning(UserWarning):
    """Something in a run that may be a mistake. The command line says it in its summary."""


def cause_of(error: Exception) -> str:
    """An error that is not the project's own, in a few words."""
    reason = error.strerror if isinstance(error, OSError) else None
    return "; ".join([reason or f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])])


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing.

    >>> suggestion("Vmagg", ["ra", "vmag"])
    " Did you mean 'vmag'?"
    """
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""


def excerpt(value: str, length: int = 80) -> str:
    """A value quoted for a message: cut short, with control characters escaped."""
    return repr(value if len(value) <= length else value[:length] + "...")


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the file's name before what a reader has to say about it."""
    try:
        yield
    except (InputError, UsageError) as error:
        if type(error) not in (InputError, UsageError):
            raise
        raise type(error)(f"{name}: {error}") from None


def missing_extra(what: str, extra: str) -> UsageError:
    return UsageError(f"{what} needs the extra {extra!r}: pip install 'skyjoin[{extra}]'")
