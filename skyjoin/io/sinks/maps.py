"""Grids of counts as FITS images, numpy files and pictures."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import UsageError
from skyjoin.io.columns import keywords
from skyjoin.io.sinks import pictures
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sinks.destination import check_writable
from skyjoin.io.sinks.file import whole_file
from skyjoin.io.workspace import Workspace

MapWriter = Callable[[np.ndarray, Sequence[float], pa.Schema, Path], None]


def _fits(counts: np.ndarray, extent: Sequence[float], schema: pa.Schema, path: Path) -> None:
    from astropy.io import fits

    from skyjoin.io.fits.cards import of_record

    image = fits.PrimaryHDU(counts)
    for axis, pixels in enumerate(counts.shape[::-1]):
        step = (extent[axis + 2] - extent[axis]) / pixels
        cards = {"CTYPE": "XY"[axis], "CRPIX": 1.0, "CRVAL": extent[axis] + step / 2, "CDELT": step}
        image.header.update({f"{key}{axis + 1}": value for key, value in cards.items()})
    image.header["BUNIT"] = "count"
    image.header.extend(of_record(keywords.record_in(schema)))
    with path.open("wb") as file:
        image.writeto(file)


def _npy(counts: np.ndarray, extent: Sequence[float], schema: pa.Schema, path: Path) -> None:
    with path.open("wb") as file:
        np.save(file, counts)


def _png(counts: np.ndarray, extent: Sequence[float], schema: pa.Schema, path: Path) -> None:
    figure = pictures.new_figure(7.5, 6.2)
    axes = figure.subplots()
    x0, y0, x1, y1 = extent
    image = axes.imshow(
        np.maximum(counts, 0.5), origin="lower", extent=(x0, x1, y0, y1), cmap="inferno", norm="log"
    )
    axes.set(xlabel="x", ylabel="y")
    figure.colorbar(image, label="points within the radius")
    figure.savefig(path, format="png")


_WRITERS: dict[str, MapWriter] = {".fits": _fits, ".fit": _fits, ".npy": _npy, ".png": _png}


class MapSink(Sink):
    """Its results are rows of pixels: `y` and `counts`. The map goes to the caller, and to any `path`."""

    def __init__(self, path: str | None, extent: Sequence[float], size: tuple[int, int]) -> None:
        self._path, self._extent, self._size = path, extent, size
        self._writer = _writer_for(path) if path else None
        check_writable(path, "-o")

    def write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], workspace: Workspace) -> np.ndarray:
        counts = np.zeros(self._size[::-1], np.int64)
        for batch in batches:
            counts[arrays.numbers(batch["y"])] = arrays.numbers(batch["counts"].flatten()).reshape(
                len(batch), -1
            )
        if self._writer:
            with whole_file(self._path, workspace.scratch) as path:
                self._writer(counts, self._extent, schema, path)
        return counts


def _writer_for(name: str) -> MapWriter:
    suffix = Path(name).suffix.lower()
    if suffix not in _WRITERS or "://" in name:
        raise UsageError(f"-o {name}: a map is a local .fits, .npy or .png file.")
    if suffix == ".png":
        pictures.require_matplotlib()
    return _WRITERS[suffix]
