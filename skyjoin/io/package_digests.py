"""Digests that change when installed code does, so that work kept by other code is not used again."""

import importlib.util
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import xxhash

SKYJOIN_PACKAGES = ("skyjoin", "tiler", "joiner", "dedup")


@cache
def of_skyjoin() -> str:
    """Two builds from a checkout can differ and have one version number."""
    return of_packages(SKYJOIN_PACKAGES)


def of_packages(names: Iterable[str]) -> str:
    """The digest of the path, size and time of each code file of these top-level packages or modules."""
    digest = xxhash.xxh3_128()
    for name in sorted(names):
        for path in _code_files(name):
            status = path.stat()
            digest.update(repr((str(path), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def _code_files(name: str) -> list[Path]:
    spec = importlib.util.find_spec(name)
    if spec is None:
        return []
    paths = {Path(spec.origin)} if spec.origin and spec.has_location else set()
    for folder in spec.submodule_search_locations or ():
        paths.update(path for path in Path(folder).rglob("*") if path.suffix in (".py", ".so"))
    # A module in a zip has no file of its own.
    return sorted(path for path in paths if path.is_file())
