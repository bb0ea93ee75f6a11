"""A digest of the user's code that a query runs, so that `--work-dir` never gives an older code's results.

A pickle holds only the name of a function in an imported module. Here the user's functions, classes and
modules are followed as they are in memory, with the globals that they read. Installed packages are known by
their files.
"""

import dis
import importlib.util
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import xxhash

from skyjoin.io import package_digests

_NAMES_THAT_LOAD_CODE = {"__import__", "import_module", "exec", "exec_module", "eval", "globals", "run_path"}
_INTERPRETERS_OWN = {"__builtins__", "__loader__", "__spec__", "__warningregistry__", "_abc_impl"}


class _UnknownCodeError(Exception):
    """The code loads more of the user's code as it runs."""


def digest_of(program: object) -> str:
    """The same text for the same code. Where the code cannot be known, it is a new text at each call."""
    description = io.BytesIO()
    describer = _Describer(description)
    try:
        describer.dump(program)
        description.write(package_digests.of_packages(describer.packages).encode())
    # A user's object may raise anything when it is pickled.
    except Exception:
        return os.urandom(16).hex()
    return xxhash.xxh3_128_hexdigest(description.getvalue())


class _Describer(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes a pickle that is never loaded: each piece of the user's code is a name with its content."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.packages: set[str] = set()
        """The top-level packages and modules whose files count."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return str, (_text_of(value),)
        if isinstance(value, ModuleType):
            return str, (value.__name__,), _members(value) if self._is_users(value.__name__) else None
        if isinstance(value, FunctionType):
            return str, (value.__module__, value.__qualname__), self._content_of(value)
        if isinstance(value, type):
            if self._is_users(value.__module__):
                return str, (value.__qualname__,), (value.__bases__, _members(value))
        elif callable(value):
            # A compiled function and a cached one are pickled by their names.
            self._is_users(getattr(value, "__module__", None) or "builtins")
            if hasattr(value, "__wrapped__"):
                return str, (type(value).__qualname__,), (value.__wrapped__,)
        return super().reducer_override(value)

    def _content_of(self, function: FunctionType) -> tuple[object, ...] | None:
        # A decorator gives its wrapper the module of the function that it wraps, but not the globals.
        if not self._is_users(function.__globals__.get("__name__", "__main__")):
            wraps_or_is_nested = hasattr(function, "__wrapped__") or "<locals>" in function.__qualname__
            return (
                (function.__closure__, getattr(function, "__wrapped__", None)) if wraps_or_is_nested else None
            )
        names: set[str] = set()
        for code in _nested(function.__code__):
            self._check_imports(code)
            names.update(code.co_names)
        if names & _NAMES_THAT_LOAD_CODE:
            raise _UnknownCodeError
        read = {name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())}
        defaults = function.__defaults__, function.__kwdefaults__
        return function.__code__, defaults, function.__closure__, vars(function), read

    def _check_imports(self, code: CodeType) -> None:
        instructions = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
        for number, instruction in enumerate(instructions):
            if instruction.opname == "IMPORT_NAME":
                # Its level and its names are loaded just before it.
                is_relative = bool(instructions[number - 2].argval)
                if is_relative or self._is_users(instruction.argval):
                    raise _UnknownCodeError

    def _is_users(self, module_name: str) -> bool:
        """Whether a module is neither Python's nor installed. Its package is noted in `packages`."""
        package = module_name.partition(".")[0]
        if package in package_digests.SKYJOIN_PACKAGES:
            return False
        if package == "__main__" or (package in sys.modules and sys.modules[package].__spec__ is None):
            return True
        spec = importlib.util.find_spec(package)
        if spec is None:
            return True
        place = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
        is_installed = bool({"site-packages", "dist-packages"} & set(place.parts))
        is_pythons = spec.origin in ("built-in", "frozen") or place.is_relative_to(Path(os.__file__).parent)
        if is_installed or not is_pythons:
            self.packages.add(package)
        return not (is_installed or is_pythons)


def _members(owner: ModuleType | type) -> dict[str, object]:
    return {name: value for name, value in vars(owner).items() if name not in _INTERPRETERS_OWN}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _text_of(constant: object) -> str:
    """The same in every process, which the pickle of code and the order of a set are not."""
    if isinstance(constant, CodeType):
        return repr((constant.co_code, constant.co_names, list(map(_text_of, constant.co_consts))))
    if isinstance(constant, frozenset):
        return repr(sorted(map(repr, constant)))
    return repr(constant)
