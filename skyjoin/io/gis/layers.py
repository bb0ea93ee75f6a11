"""What every written layer has: a name, and one column that is its geometry."""

from pathlib import Path

import pyarrow as pa

from skyjoin.errors import OutputError
from skyjoin.io.columns.primary_shapes import primary_shapes
from skyjoin.io.registry import COMPRESSIONS


def geometry_field(schema: pa.Schema, format_name: str) -> pa.Field:
    shapes = primary_shapes(schema)
    if shapes is None:
        raise OutputError(f"{format_name} needs shapes or a position, and the result has neither.")
    return shapes


def destination_of(path: Path) -> Path:
    """The file that a writer's `path` is to become. It waits in a folder `.NAME.RUN.partial` beside that."""
    if path.suffix != ".partial":
        return path
    return path.parent.with_name(Path(path.stem).stem.removeprefix("."))


def layer_name(path: Path) -> str:
    """The name of the output file, without its extension."""
    destination = destination_of(path)
    if destination.suffix.lower() in COMPRESSIONS:
        destination = destination.with_suffix("")
    return destination.stem
