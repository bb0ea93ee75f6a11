"""A database that was copied to remote storage, where it is only read.

Remote storage has no symbolic links, so a copy has followed them or left them out. Either way it has the
folders of `data`, and only the manifest must be looked for.
"""

import re

from skyjoin.errors import InputError
from skyjoin.io import storage
from skyjoin.store.layout.manifest import CURRENT, MANIFEST_FILE, VERSIONS


def manifest_uri(root: str) -> str:
    """That of the current version or, in a copy with no links, that of the newest."""
    current, versions = (storage.child(root, str(path)) for path in (CURRENT / MANIFEST_FILE, VERSIONS))
    try:
        if storage.files_under(current):
            return current
        entries = storage.files_under(versions)
    except OSError as error:
        raise InputError(f"{storage.printable_text(str(error)).rstrip('.')}.") from None
    numbered = re.compile(rf"/{VERSIONS.name}/([0-9]+)/{re.escape(MANIFEST_FILE)}$")
    manifests = {int(found[1]): entry.uri for entry in entries if (found := numbered.search(entry.uri))}
    if not manifests:
        raise InputError(
            f"{storage.printable(root)} holds no database: there is no {CURRENT / MANIFEST_FILE}. Copy the "
            f"database's hidden folder {CURRENT.parent} too."
        )
    return manifests[max(manifests)]
