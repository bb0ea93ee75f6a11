"""Figures, from the optional matplotlib. They use no window and leave the caller's pyplot alone."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from skyjoin.errors import UsageError

BLUE, ORANGE, GREY = "#1f6fb4", "#e8710a", "#b8b8b8"


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise UsageError("Pictures need matplotlib. Install skyjoin with its `plot` extra.")


def new_figure(width_inches: float, height_inches: float) -> Any:
    from matplotlib.figure import Figure

    return Figure((width_inches, height_inches), dpi=110, layout="constrained")


def format_of(name: str) -> str:
    """Of the file that `--plot` names."""
    suffix = Path(name).suffix.lower()
    if suffix not in (".png", ".pdf", ".svg") or "://" in name:
        raise UsageError(f"--plot {name}: a picture is a local .png, .pdf or .svg file.")
    require_matplotlib()
    return suffix[1:]
