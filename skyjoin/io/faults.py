"""What the readers of typed formats tell the user about a file that they cannot read as asked."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from skyjoin.errors import InputError, SkyjoinError, UsageError, excerpt

ALL_TABLES = "all"


class NoSuchTableError(UsageError):
    pass


class EmptyTableError(InputError):
    """A sheet or a folder of a file holds nothing, so it is no table. Others in the file may be."""

    def __init__(self, message: str, table_names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.table_names = tuple(table_names)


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
    except BaseException as error:
        # That of a parser in Rust is not even an `Exception`, and cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        raise InputError(f"cannot be read as {format_name}: {error}") from None


def reading_each(format_name: str, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches, each made under `reading`."""
    while True:
        with reading(format_name):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def table_labels(names: Sequence[str], indices: Iterable[int]) -> str:
    """Some of a file's tables for a message, each by its number and any name."""
    return ", ".join(
        f"{index + 1} ({excerpt(names[index])})" if names[index] else str(index + 1) for index in indices
    )


def choose_table(names: Sequence[str], wanted: str | None) -> tuple[int, tuple[str, ...]]:
    """The index of the wanted table, which is the first by default, and the reader's `table_names`."""
    if not names:
        raise InputError("the file holds no table.")
    if wanted is None:
        return 0, tuple(names)
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1, tuple(names)
    exact = [index for index, name in enumerate(names) if name == wanted]
    found = exact or [index for index, name in enumerate(names) if name.lower() == wanted.lower()]
    if len(found) != 1:
        problem = "several tables are" if found else "no table is"
        labels = table_labels(names, range(len(names)))
        raise NoSuchTableError(f"{problem} called {excerpt(wanted)}. The tables are {labels}.")
    return found[0], tuple(names)


def several_files(format_name: str) -> InputError:
    """For files that `cat` has joined, of which a library would read only one."""
    return InputError(
        f"it is several {format_name} files, one after the other. Keep each in a file of its own, and name "
        "their folder."
    )
