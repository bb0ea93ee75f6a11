"""Exact cross-matches and spatial joins for tables larger than memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skyjoin.errors import InputError, OutputError, SkyjoinError, SkyjoinWarning, TaskError, UsageError
from skyjoin.version import __version__ as __version__

if TYPE_CHECKING:
    from skyjoin.api import associate, density, group, info, join, select, xmatch
    from skyjoin.db import DB
    from skyjoin.matcher import Matcher

__all__ = [
    "DB",
    "InputError",
    "Matcher",
    "OutputError",
    "SkyjoinError",
    "SkyjoinWarning",
    "TaskError",
    "UsageError",
    "associate",
    "density",
    "group",
    "info",
    "join",
    "select",
    "xmatch",
]
_CLASS_MODULES = {"DB": "skyjoin.db", "Matcher": "skyjoin.matcher"}


def __getattr__(name: str) -> Any:
    """These load numpy and Arrow, which the streaming executables should not wait for."""
    if name in __all__:
        return getattr(import_module(_CLASS_MODULES.get(name, "skyjoin.api")), name)
    if name in ("api", "bounds"):
        return import_module(f"skyjoin.{name}")
    raise AttributeError(f"module 'skyjoin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "bounds"})
