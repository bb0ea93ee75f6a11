"""A primary catalog with large errors, and deeper ones that hold most of its rows. `source` tells which."""

import subprocess

import numpy as np
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table

WIDTH_DEG = 0.25


def catalogs(rng, rows, field_rows, completeness=0.9, dec_deg=2.0, elliptical=False, contrast=1):
    """The eastern half of the field is `contrast` times as dense. Field sources are shared among catalogs."""
    centre = SkyCoord(0.01, dec_deg, unit="deg")

    def places(count, east_share=0.5):
        east, north = rng.uniform(0, WIDTH_DEG / 2, count), rng.uniform(-1, 1, count) * WIDTH_DEG / 2
        east *= np.where(rng.random(count) < east_share, 1, -1)
        return centre.spherical_offsets_by(east * units.deg, north * units.deg)

    def observed(true, source, error_arcsec, mag):
        major = error_arcsec * rng.uniform(0.6, 1.4, len(true))
        minor, pa = major * rng.uniform(0.4, 1, len(true)) ** elliptical, rng.uniform(0, 180, len(true))
        along, across = rng.normal(0, [major, minor])
        heading = (pa + np.degrees(np.arctan2(across, along))) * units.deg
        seen = true.directional_offset_by(heading, np.hypot(along, across) * units.arcsec)
        columns = {"RA": seen.ra.deg, "DEC": seen.dec.deg, "a": major, "b": minor, "pa": pa, "mag": mag}
        return Table({"ID": np.arange(len(true)), "source": source} | columns, meta={"SKYAREA": WIDTH_DEG**2})

    hosts, field = places(rows), places(max(field_rows), contrast / (1 + contrast))
    everything = SkyCoord(
        *(np.r_[getattr(hosts, axis).deg, getattr(field, axis).deg] for axis in ("ra", "dec")), unit="deg"
    )
    found = [observed(hosts, np.arange(rows), 2.5, np.zeros(rows))]
    for number, count in enumerate(field_rows):
        source = np.r_[
            np.flatnonzero(rng.random(rows) < completeness), rows + rng.permutation(len(field))[:count]
        ]
        source = rng.permutation(source)
        mag = np.where(
            source < rows, rng.normal(21.5, 1.2, len(source)), 26 - rng.exponential(1.3, len(source))
        )
        found.append(observed(everything[source], source, 0.15 * (1 + number), mag))
    return found


def unrelated_fields(rng, rows=500, field_rows=(40_000, 25_000), width_deg=0.4, completeness=0.9):
    """Crowded catalogs that share no field source. Counterparts are about 3 magnitudes brighter."""

    def places(count):
        return rng.uniform(-width_deg / 2, width_deg / 2, (2, count)) + np.array([[150], [0]])

    def observed(true, source, error_arcsec, mag):
        ra, dec = true + rng.normal(0, error_arcsec / 3600, true.shape)
        columns = {"source": source, "RA": ra, "DEC": dec, "a": error_arcsec, "mag": mag}
        return Table({"ID": np.arange(len(source))} | columns, meta={"SKYAREA": width_deg**2})

    hosts = places(rows)
    found = [observed(hosts, np.arange(rows), rng.uniform(0.8, 2.5, rows), np.zeros(rows))]
    for number, count in enumerate(field_rows):
        seen = np.flatnonzero(rng.random(rows) < completeness)
        source = np.r_[seen, np.full(count, -1)]
        mag = np.r_[rng.normal(20.5, 1.2, len(seen)), rng.normal(23.5, 1.2, count)]
        errors_arcsec = np.full(len(source), 0.1 + 0.2 * number)
        found.append(observed(np.c_[hosts[:, seen], places(count)], source, errors_arcsec, mag))
    return found


def by_nway(folder, tables, errors, radius_arcsec, completeness, *options):
    """NWAY's result, by the `ID` of each catalog's member, with -99 for none."""
    (folder / "I_will_check_for_NWAY_updates_myself_thank_you").touch()
    command = ["nway.py", "--radius", radius_arcsec, "--prior-completeness", ":".join(map(str, completeness))]
    for number, table in enumerate(tables):
        table.meta["EXTNAME"] = f"C{number}"
        table.write(folder / f"c{number}.fits", overwrite=True)
        command += [f"c{number}.fits", errors]
    subprocess.run(
        [*map(str, command), *options, "--out", "nway.fits"], cwd=folder, check=True, capture_output=True
    )
    result = Table.read(folder / "nway.fits").to_pandas()
    return result.set_index([f"C{number}_ID" for number in range(len(tables))])
