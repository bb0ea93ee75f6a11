"""What the readers of typed formats tell the user about a file that they cannot read as asked."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from skyjoin.errors import InputError, SkyjoinError, UsageError, excerpt

ALL_TABLES = "all"


class NoSuchTableError(UsageError):
    pass


@contextmanager
def reading(format_name: str) -> Iterator[None]:
    """Silence a library's warnings and turn its failures into `InputError`. Never yield inside this."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (SkyjoinError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"byte {error.start} is not valid {error.encoding}. Name the file's encoding with --encoding."
        ) from None
    # Parsers meet damage with errors of every class.
    except Exception as error:
        raise InputError(f"cannot be read as {format_name}: {str(error).strip() or repr(error)}") from error


def reading_each(format_name: str, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches, each made under `reading`."""
    while True:
        with reading(format_name):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def choose_table(names: Sequence[str], wanted: str | None) -> tuple[int, tuple[str, ...]]:
    """The index of the table that the user wants, and a note if the choice was left open."""
    if not names:
        raise InputError("the file holds no table.")
    labels = [f"{number} ({excerpt(name)})" if name else str(number) for number, name in enumerate(names, 1)]
    if wanted is None:
        note = f"The file has {len(names)} tables; using table {labels[0]}. --table picks another."
        return 0, (note,) if len(names) > 1 else ()
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1, ()
    exact = [index for index, name in enumerate(names) if name == wanted]
    found = exact or [index for index, name in enumerate(names) if name.lower() == wanted.lower()]
    if len(found) != 1:
        problem = "several tables are" if found else "no table is"
        raise NoSuchTableError(f"{problem} called {excerpt(wanted)}. The tables are {', '.join(labels)}.")
    return found[0], ()
