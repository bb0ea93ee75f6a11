"""Values that a plan holds by their base class, and that a task gets back as what they were."""

import inspect
import pkgutil
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import msgspec

Value = TypeVar("Value")


@dataclass_transform(frozen_default=True)
def plan_value(cls: type[Value]) -> type[Value]:
    """Make a frozen dataclass whose JSON names its class."""
    name = f"{cls.__module__}:{cls.__qualname__}"
    cls.__annotations__ = {**inspect.get_annotations(cls), "class_name": str}
    cls.class_name = field(default=name, kw_only=True, repr=False)  # type: ignore[attr-defined]
    return dataclass(frozen=True)(cls)


def convert(fields: dict[str, Any], kind: type[Value]) -> Value:
    """A value of a known class, from its decoded JSON."""
    return msgspec.convert(fields, kind, dec_hook=lambda base, inner: of_named_class(inner))


def of_named_class(fields: dict[str, Any]) -> Any:
    """A value of the class that its decoded JSON names."""
    return convert(fields, pkgutil.resolve_name(fields["class_name"]))
