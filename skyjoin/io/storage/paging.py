"""Writing large results and spills to local files at the least cost in new pages of memory."""

from typing import BinaryIO

_WRITE_BYTES = 1 << 18


def write(file: BinaryIO, content: memoryview) -> None:
    """Write in small pieces, which reuse freed pages.

    Linux gives a large write huge pages, which a virtual machine must often fetch from its host first.
    """
    for start in range(0, len(content), _WRITE_BYTES):
        file.write(content[start : start + _WRITE_BYTES])
