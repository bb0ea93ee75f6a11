"""Paths as Hadoop Streaming takes them. Each kind of argument has rules of its own."""

import re
from collections.abc import Sequence

from skyjoin.errors import UsageError


def file_options(uris: Sequence[str]) -> tuple[list[str], list[str]]:
    """Streaming's arguments for the job files: those that must come first, and those that must not."""
    # Hadoop decodes the URIs of -files once too often, so it takes a space or a comma only in the older way.
    if any("%" in uri for uri in uris):
        return [], [word for uri in uris for word in ("-cacheFile", uri)]
    return ["-files", ",".join(uris)], []


def unglobbed(uri: str) -> str:
    """As Hadoop's `-input` takes it. A comma cannot be escaped there, but it can be matched."""
    scheme, _, rest = uri.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host}{slash}" + re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path).replace(",", "?")


def one_word(path: str) -> str:
    """Streaming splits a command itself, with no shell. Quotes group a word, and cannot be escaped."""
    if not {" ", "'", '"'} & {*path}:
        return path
    if {"'", '"'} <= {*path}:
        raise UsageError(f"--python-bin {path}: Hadoop cannot run a path that has both kinds of quote.")
    return f"'{path}'" if '"' in path else f'"{path}"'
