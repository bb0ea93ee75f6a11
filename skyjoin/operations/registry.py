"""The operations, each of which is a command. An operation's module is imported only when it is run."""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from skyjoin.operations.contract import Operation
    from skyjoin.settings import Settings


class OperationEntry(NamedTuple):
    class_name: str
    """Its `Operation`, as `module:name`."""
    inputs: tuple[str, ...]
    """All but the first may be left out. One whose name ends in `...` takes several."""
    help: str
    class_for_several: str | None = None
    """The `Operation` for more than two inputs, if that is another."""


_MATCH = "skyjoin.operations.match.operation:Match"
OPERATIONS = {
    "xmatch": OperationEntry(
        _MATCH,
        ("left", "right", "catalogs..."),
        "Cross-match catalogs: pair rows that are close on the sky.",
        "skyjoin.operations.catalogs.operation:MatchCatalogs",
    ),
    "join": OperationEntry(_MATCH, ("left", "right"), "Spatial join: pair shapes that meet or are close."),
    "associate": OperationEntry(
        "skyjoin.operations.associate.operation:Associate",
        ("primary", "catalogs..."),
        "Find each row's probable counterparts. They may be in up to five other catalogs.",
    ),
    "select": OperationEntry(
        "skyjoin.operations.select:Select", ("rows",), "Filter, aggregate or convert one table."
    ),
    "group": OperationEntry(
        "skyjoin.operations.group.operation:Group",
        ("catalog",),
        "Label each row with its friends-of-friends group.",
    ),
    "density": OperationEntry(
        "skyjoin.operations.density:Density",
        ("points",),
        "Count the points within a radius of each pixel of a grid.",
    ),
}


def operation_of(settings: "Settings", input_count: int) -> "Operation":
    """The operation of the settings' command, which checks the options."""
    entry = OPERATIONS[settings.command]
    class_name = entry.class_for_several if entry.class_for_several and input_count > 2 else entry.class_name
    operation: Operation = pkgutil.resolve_name(class_name)(settings, input_count)
    return operation
