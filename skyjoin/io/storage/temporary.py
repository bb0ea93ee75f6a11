"""Private temporary folders, and local files that appear whole or not at all.

Each folder holds a marker that names it, which its maker keeps locked. The system frees the lock of a killed
process, also on a shared disk, where a process id would prove nothing.
"""

import fcntl
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# It is named as an unfinished file, so that a folder of parts does not take it for a part.
MARKER_FILE = ".skyjoin-lock.partial"
_ACL_ATTRIBUTE = "system.posix_acl_access"


@contextmanager
def private_folder(parent: Path, prefix: str, suffix: str = "") -> Iterator[Path]:
    """A new folder that only this user can enter. It is removed when the block ends."""
    folder = parent / f"{prefix}{os.urandom(6).hex()}{suffix}"
    folder.mkdir(mode=0o700)
    try:
        with (folder / MARKER_FILE).open("wb", buffering=0) as marker:
            # On a disk with no locks the marker stays empty, so that no other run removes the folder.
            with suppress(OSError):
                fcntl.flock(marker, fcntl.LOCK_EX)
                marker.write(_marker_text(folder))
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned(parent: Path, pattern: str) -> None:
    """Remove those of the matching folders that `private_folder` made for a run that was then killed."""
    for folder in parent.glob(pattern):
        with suppress(OSError), (folder / MARKER_FILE).open("r+b") as marker:
            expected = _marker_text(folder)
            if marker.read(len(expected) + 1) == expected:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)


def _marker_text(folder: Path) -> bytes:
    """It holds the folder's name, so that a copy or a renamed folder is the user's to keep."""
    return b"skyjoin removes the folder " + os.fsencode(folder.name) + b" once this file is unlocked.\n"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name, whose file takes the place and the permissions of `path` if the block succeeds.

    It is in a private folder beside `path`, since a library may make the file anew with any mode.
    """
    with private_folder(path.parent, f".{path.name}.", ".partial") as folder:
        temporary = folder / folder.name
        yield temporary
        if path.is_file():
            _copy_permissions(path, temporary)
        temporary.replace(path)


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    mode = status.st_mode & 0o777
    with suppress(OSError):
        os.chown(new, -1, status.st_gid)
    if hasattr(os, "getxattr"):
        # The new file may have inherited a list from its folder. Most files and some disks have none.
        with suppress(OSError):
            os.removexattr(new, _ACL_ATTRIBUTE)
        with suppress(OSError):
            os.setxattr(new, _ACL_ATTRIBUTE, os.getxattr(old, _ACL_ATTRIBUTE))
    if new.stat().st_gid != status.st_gid:
        # Another group may do only what everyone could.
        mode &= ~stat.S_IRWXG | ((mode & stat.S_IRWXO) << 3)
    if stat.S_IMODE(new.stat().st_mode) != mode:
        new.chmod(mode)
    # Only root can give a file away.
    with suppress(OSError):
        os.chown(new, status.st_uid, -1)
