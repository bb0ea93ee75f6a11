"""Where on the sky a table has rows: its count in each HEALPix pixel, as a FITS table, a MOC or a picture."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from skyjoin import arrays, driver
from skyjoin.driver import Session
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import RESULT, Message
from skyjoin.errors import UsageError, missing_extra
from skyjoin.io.sinks import destination, pictures
from skyjoin.io.sinks.file import whole_file
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.operations import provenance
from skyjoin.store.layout import snapshots
from skyjoin.store.operation import TableOperation, TableStages
from skyjoin.tables.stored import as_stored
from tiler import ranges
from tiler.healpix import FINEST_ORDER

_DEFAULT_RESOLUTION_ARCMIN = 10.0
_PICTURE_PIXELS = (900, 450)


class Footprint(NamedTuple):
    name: str
    order: int
    pixels: np.ndarray
    """The nested pixels that hold a row, in ascending order."""
    counts: np.ndarray

    @property
    def area_deg2(self) -> float:
        return len(self.pixels) * float(_healpy().nside2pixarea(2**self.order, degrees=True))

    def __str__(self) -> str:
        return (
            f"{self.name} covers {self.area_deg2:.6g} square degrees: {len(self.pixels):,} pixels of "
            f"{_side_arcmin(self.order):.3g} arcmin (HEALPix order {self.order})"
        )


@plan_value
class Counting(TableStages):
    order: int

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"cover": Stage(cover)}


def _healpy() -> ModuleType:
    """It takes a second to import, which the tasks of this module should not pay."""
    return import_module("healpy")


def _side_arcmin(order: int) -> float:
    return float(_healpy().nside2resol(2**order, arcmin=True))


def footprint(session: Session, table: str) -> Footprint:
    """The pixels are the largest that are no wider than the resolution."""
    settings = session.settings
    wanted_arcmin = _DEFAULT_RESOLUTION_ARCMIN if settings.resolution is None else settings.resolution
    order = next((order for order in range(FINEST_ORDER + 1) if _side_arcmin(order) <= wanted_arcmin), None)
    if order is None:
        raise UsageError(f"--resolution must be at least {_side_arcmin(FINEST_ORDER):.0e} arcminutes.")
    suffix = Path(settings.output or ".").suffix.lower()
    if settings.output:
        if suffix not in (".fits", ".fit", ".png") or "://" in settings.output:
            raise UsageError(f"-o {settings.output}: a footprint is a local .fits or .png file.")
        destination.check_writable(settings.output, "-o")
    if suffix == ".png":
        pictures.require_matplotlib()
    if (is_moc := (settings.output or "").lower().endswith(f".moc{suffix}")) and not find_spec("mocpy"):
        raise missing_extra("A MOC", "regions")
    with snapshots.opened(snapshots.root_of(settings.db)) as snapshot:
        if not (stored := snapshot.table(table)).position:
            raise UsageError(f"{table} has no positions, and so no footprint.")
        counting = TableOperation(Counting(order), [snapshot.source(stored, ranges.SKY)])
        with driver.run(counting, (), session) as result:
            batches = list(result.batches)
        pixels, counts = (
            np.concatenate([ranges.NOTHING, *(arrays.numbers(batch[name]) for batch in batches)])
            for name in ("pixel", "count")
        )
        coverage = Footprint(table, order, *_summed(pixels, counts))
        if settings.output:
            with whole_file(settings.output, session.space.scratch) as path:
                (_png if suffix == ".png" else _moc if is_moc else _fits)(coverage, path)
                if suffix != ".png":
                    _add_record(path, provenance.record_of(settings, [table]))
    return coverage


def cover(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    for rows in as_stored(job.plan.sources[0]).rows_of(split, [], job.plan.budget.block_bytes):
        pixels = rows.keys >> 2 * (FINEST_ORDER - job.operation(Counting).order)
        pixels, counts = _summed(pixels, np.ones(len(pixels), np.int64))
        yield messaging.report(RESULT, pixel=pixels, count=counts)


def _summed(ascending: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first = np.flatnonzero(np.diff(ascending, prepend=-1))
    return ascending[first], np.add.reduceat(counts, first)


def _fits(coverage: Footprint, path: Path) -> None:
    """HEALPix's own convention for a partial map."""
    from astropy.io import fits

    columns = {"PIXEL": coverage.pixels, "COUNT": coverage.counts}
    table = fits.BinTableHDU.from_columns(
        [fits.Column(name, "K", array=values) for name, values in columns.items()]
    )
    table.header.update(PIXTYPE="HEALPIX", ORDERING="NESTED", COORDSYS="C", NSIDE=2**coverage.order)
    table.header.update(INDXSCHM="EXPLICIT", OBJECT="PARTIAL", AREA=(coverage.area_deg2, "[deg2] covered"))
    with path.open("wb") as file:
        table.writeto(file)


def _add_record(path: Path, record: dict[str, str]) -> None:
    from astropy.io import fits

    from skyjoin.io.fits.cards import of_record

    with fits.open(path, mode="update") as file:
        file[1].header.extend(of_record(record))


def _moc(coverage: Footprint, path: Path) -> None:
    from mocpy import MOC

    moc = MOC.from_healpix_cells(coverage.pixels.astype(np.uint64), coverage.order, coverage.order)
    # The first version's form is the one that every tool reads.
    moc.save(str(path), format="fits", v1_compatible=True)


def _png(coverage: Footprint, path: Path) -> None:
    figure = pictures.new_figure(10, 5.2)
    axes = figure.subplots()
    axes.set(title=f"{coverage.name}: {coverage.area_deg2:.6g} deg²", xlabel="RA (deg)", ylabel="Dec (deg)")
    if len(coverage.pixels):
        west, east, south, north = _frame(coverage)
        # A pixel of the map that is smaller than one of the picture could fall between its samples.
        step_arcmin, order = (north - south) * 60 / _PICTURE_PIXELS[1], coverage.order
        while order and _side_arcmin(order) < 2 * step_arcmin:
            order -= 1
        pixels, counts = _summed(coverage.pixels >> 2 * (coverage.order - order), coverage.counts)
        ra, dec = np.meshgrid(*map(np.linspace, (west, south), (east, north), _PICTURE_PIXELS))
        seen = _healpy().ang2pix(2**order, ra % 360, dec, nest=True, lonlat=True)
        place = np.minimum(np.searchsorted(pixels, seen), len(pixels) - 1)
        density = np.where(
            pixels[place] == seen, counts[place] / _healpy().nside2pixarea(2**order, degrees=True), np.nan
        )
        image = axes.imshow(
            density, origin="lower", extent=(west, east, south, north), norm="log", aspect="auto"
        )
        axes.invert_xaxis()
        figure.colorbar(image, label="rows per square degree")
    figure.savefig(path, format="png")


def _frame(coverage: Footprint) -> tuple[float, float, float, float]:
    """The least and greatest RA and Dec to draw. A field across RA 0 stays in one piece."""
    ra, dec = _healpy().pix2ang(2**coverage.order, coverage.pixels, nest=True, lonlat=True)
    wrapped = (ra + 180) % 360 - 180
    ra = wrapped if np.ptp(wrapped) < np.ptp(ra) - 1 else ra
    pad = 1.5 * _side_arcmin(coverage.order) / 60
    south, north = max(dec.min() - pad, -90), min(dec.max() + pad, 90)
    pad /= max(np.cos(np.radians(max(-south, north))), 1e-9)
    west, east = (0, 360) if np.ptp(ra) + 2 * pad > 360 else (ra.min() - pad, ra.max() + pad)
    return west, east, south, north
