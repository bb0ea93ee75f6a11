"""Figures, from the optional matplotlib. They use no window and leave the caller's pyplot alone."""

from importlib.util import find_spec
from typing import Any

from skyjoin.errors import UsageError


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise UsageError("Pictures need matplotlib. Install skyjoin with its `plot` extra.")


def new_figure(width_inches: float, height_inches: float) -> Any:
    from matplotlib.figure import Figure

    return Figure((width_inches, height_inches), dpi=110, layout="constrained")
