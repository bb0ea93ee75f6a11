"""Write the synthetic sample data from a fixed seed: `python sampledata/generate.py [FOLDER]`."""

import sys
from pathlib import Path

import earth_samples
import numpy as np
import pandas as pd
import shapely
import sky_samples

SEED = 20240229
FIELD_RA_DEG, FIELD_DEC_DEG, FIELD_WIDTH_DEG = 150.1, 2.2, 0.3
SOURCES, COUNTERPART_SHARE = 2000, 0.7

Columns = list[np.ndarray]


def write_all(folder: Path) -> None:
    # Unlike the newer generators, this one keeps its numbers from one numpy release to the next.
    random = np.random.RandomState(SEED)
    optical, infrared = sky_catalogs(random)
    for name, columns in {"optical": optical, "infrared": infrared}.items():
        _write(folder / f"{name}.csv", columns, ",", "id,ra,dec,mag,err")
        _write(folder / f"{name}.tsv", columns)
    for name, columns in (osm_like(random) | pathology_like(random) | points_and_county(random)).items():
        _write(folder / f"{name}.tsv", columns)
    _write(folder / "xray.csv", xray_catalog(random, optical), ",", "id,ra,dec,err,true_id")
    sky_samples.write_all(folder / "sky", random, pd.read_csv(folder / "optical.csv"))
    earth_samples.write_town(folder / "town", random)
    earth_samples.write_slides(folder / "slides", random)


def sky_catalogs(random: np.random.RandomState) -> tuple[Columns, Columns]:
    """Two surveys of one field. Counterparts differ by their errors, about 0.25″ on each axis together."""
    shared = int(SOURCES * COUNTERPART_SHARE)
    total = 2 * SOURCES - shared
    offsets_deg = random.uniform(-FIELD_WIDTH_DEG / 2, FIELD_WIDTH_DEG / 2, (2, total))
    magnitudes = 22 - np.minimum(random.exponential(1.6, total), 10)

    def survey(prefix: str, seen: np.ndarray, errors_arcsec: tuple[float, float], colour: float) -> Columns:
        err = random.uniform(*errors_arcsec, SOURCES).round(2)
        east, north = offsets_deg[:, seen] + random.normal(0, err / 3600, (2, SOURCES))
        dec = FIELD_DEC_DEG + north
        ra = FIELD_RA_DEG + east / np.cos(np.radians(dec))
        mag = magnitudes[seen] - colour + random.normal(0, 0.3, SOURCES)
        ids = np.char.mod(f"{prefix}%04d", np.arange(1, SOURCES + 1))
        return [ids, *np.char.mod("%.7f", [ra, dec]), *np.char.mod("%.2f", [mag, err])]

    return (
        survey("opt", random.permutation(SOURCES), (0.05, 0.15), 0),
        survey("ir", random.permutation(SOURCES) + SOURCES - shared, (0.15, 0.3), 1.5),
    )


def xray_catalog(random: np.random.RandomState, optical: Columns, count: int = 300) -> Columns:
    """Four in five are optical sources, the bright ones more often. The rest have no counterpart."""
    ra, dec, mag = (column.astype(float) for column in optical[1:4])
    odds = np.exp(-np.maximum(mag, 18))
    host = random.choice(SOURCES, count, replace=False, p=odds / odds.sum())
    is_real, err = random.uniform(size=count) < 0.8, random.uniform(1.5, 5, count).round(1)
    anywhere = random.uniform(-FIELD_WIDTH_DEG / 2, FIELD_WIDTH_DEG / 2, (2, count))
    places = np.where(is_real, [ra[host], dec[host]], anywhere + np.array([[FIELD_RA_DEG], [FIELD_DEC_DEG]]))
    places += random.normal(0, err / 3600, (2, count))
    ids = np.char.mod("x%03d", np.arange(1, count + 1))
    return [
        ids,
        *np.char.mod("%.6f", places),
        np.char.mod("%.1f", err),
        np.where(is_real, optical[0][host], ""),
    ]


def osm_like(random: np.random.RandomState, count: int = 300) -> dict[str, Columns]:
    """Two surveys of land parcels in towns all over the world: id in field 1, WKT in field 5."""
    # The first two towns lie on tile borders of every even grid.
    towns = np.vstack([[0, 51.5], [32.5, 0], random.uniform([-170, -55], [170, 70], (10, 2))])

    def parcels(first_id: int) -> Columns:
        town = random.randint(len(towns), size=count)
        shapes = _blobs(random, towns[town] + random.normal(0, 0.02, (count, 2)), 0.006, 6)
        use = random.choice(["park", "farm", "school", "baker's yard"], count)
        version = random.randint(1, 9, count)
        return [first_id + np.arange(count), np.char.mod("town%d", town), use, version, _wkt(shapes, 6)]

    return {"osm_a": parcels(1_000), "osm_b": parcels(5_000_000_000)}


def pathology_like(random: np.random.RandomState, count: int = 300) -> dict[str, Columns]:
    """Two algorithms' cell outlines on a slide from 0 to 100000: id in field 1, WKT in field 11."""
    cells = random.uniform(2_000, 98_000, (count, 2))

    def outlines(algorithm: int) -> Columns:
        shapes = _blobs(random, cells + random.normal(0, 400, cells.shape), 700, 8)
        measures = [shapely.area(shapes), shapely.length(shapes), *shapely.bounds(shapes).T]
        labels = [
            np.full(count, "slide1"),
            np.full(count, f"algorithm{algorithm}"),
            np.full(count, "nucleus"),
        ]
        return [np.arange(1, count + 1), *labels, *np.char.mod("%.0f", measures), _wkt(shapes, 0)]

    return {"pathology_a": outlines(1), "pathology_b": outlines(2)}


def points_and_county(random: np.random.RandomState, count: int = 500) -> dict[str, Columns]:
    """Stores in and around one county: WKT in field 1, then a name."""
    centre = np.array([[-84.4, 33.8]])
    stores = shapely.points(centre + random.normal(0, 0.25, (count, 2)))
    return {
        "stores": [_wkt(stores, 5), np.char.mod("store%03d", np.arange(1, count + 1))],
        "county": [_wkt(_blobs(random, centre, 0.3, 120), 5), np.array(["Sample County"])],
    }


def _blobs(random: np.random.RandomState, centres: np.ndarray, radius: float, corners: int) -> np.ndarray:
    """Polygons whose corners go round the centre in order, so that none crosses itself."""
    shape = (len(centres), corners)
    angles = (np.arange(corners) + random.uniform(0, 0.6, shape)) * (2 * np.pi / corners)
    spokes = radius * random.uniform(0.7, 1.2, shape) * np.stack([np.cos(angles), np.sin(angles)])
    return np.asarray(shapely.polygons(centres[:, None] + np.moveaxis(spokes, 0, -1)))


def _wkt(shapes: np.ndarray, decimals: int) -> np.ndarray:
    return np.asarray(shapely.to_wkt(shapes, rounding_precision=decimals))


def _write(path: Path, columns: Columns, delimiter: str = "\t", header: str = "") -> None:
    table = np.column_stack([column.astype(str) for column in columns])
    np.savetxt(path, table, "%s", delimiter, header=header, comments="")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
