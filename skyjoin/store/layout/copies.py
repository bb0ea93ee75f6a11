"""A database that was copied to remote storage, where it is only read."""

from skyjoin.errors import InputError
from skyjoin.io import storage
from skyjoin.store.layout.manifest import CURRENT, DATA, MANIFEST_FILE


def manifest_uri(root: str) -> str:
    """That of the current version.

    A copy that left out the symbolic links has only numbered versions. The highest may be left from another
    database that was copied to the same place, so none is taken.
    """
    current = storage.child(root, str(CURRENT / MANIFEST_FILE))
    try:
        if storage.files_under(current):
            return current
    except OSError as error:
        raise InputError(f"{storage.printable_text(str(error)).rstrip('.')}.") from None
    raise InputError(
        f"{storage.printable(root)} holds no database: there is no {CURRENT / MANIFEST_FILE}. Copy the "
        f"database's hidden folder {DATA}, and then that file, which lies behind a symbolic link."
    )
