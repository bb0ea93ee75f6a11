"""The `ReadMe` in which CDS describes a catalog's files of fixed columns."""

import fnmatch
import re
from contextlib import suppress
from pathlib import PurePosixPath

from skyjoin.errors import InputError
from skyjoin.io import registry, storage
from skyjoin.io.contract import OutsideDescription

_RULE = r"[-=]{6}.*\n"
_HEADING = r" *Byte-(?:by|per)-byte Description of file:?(.*)\n"
# Under its headings, a description has a rule, a line of titles, a rule, the columns and a last rule.
_DESCRIPTION = re.compile(
    rf"(?im)^(?P<headings>(?:{_HEADING})+)(?P<columns>{_RULE}.*\n{_RULE}(?:.*\n)*?{_RULE})"
)


def description_of(uri: str) -> OutsideDescription | None:
    """What a `ReadMe` beside the file says of it, if there is one that describes it."""
    folder, slash, name = uri.rpartition("/")
    if PurePosixPath(name).suffix.lower() in registry.COMPRESSIONS:
        name = PurePosixPath(name).stem
    # A remote folder may have thousands of parts, and looking costs a request for each.
    if storage.is_remote(uri) and ".dat" not in name:
        return None
    readme = _text_of(f"{folder}{slash}ReadMe")
    for described in _DESCRIPTION.finditer(readme):
        patterns = re.findall(r"[^\s,]+", " ".join(re.findall(f"(?i){_HEADING}", described["headings"])))
        if any(fnmatch.fnmatchcase(name, pattern.replace("#", "[0-9]")) for pattern in patterns):
            listed = re.search(rf"(?m)^ *{re.escape(name)} +\d+ +(\d{{1,18}})\b", readme)
            text = f"Byte-by-byte Description of file: {name}\n{described['columns']}"
            return OutsideDescription(text, int(listed[1]) if listed else None)
    return None


def _text_of(uri: str) -> str:
    # Storage may refuse to say whether a file is there, and the table can still be read as plain text.
    with suppress(OSError, InputError):
        return "\n".join([*storage.read_bytes(uri).decode(errors="replace").splitlines(), ""])
    return ""
