"""The files of docs/recipes-sky.md, which cover the field of `optical.csv`. `generate.py` writes them."""

from pathlib import Path

import astropy.units as u
import healpy
import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from astropy.table import Table

FIRST_MJD, NIGHTS = 60400, 10
FINEST_MAP_ORDER = 12


def write_all(folder: Path, random: np.random.RandomState, optical: pd.DataFrame) -> None:
    folder.mkdir(exist_ok=True)
    galaxies = clustered_galaxies(random, optical)
    supernovae = supernovae_in(random, galaxies)
    stars = optical.nsmallest(40, "mag")
    galaxies.write(folder / "galaxies.fits", overwrite=True)
    supernovae.to_csv(folder / "supernovae.csv", index=False)
    target_list(stars[:4]).to_csv(folder / "targets.csv", index=False)
    detections(random, stars, supernovae, optical).to_parquet(folder / "detections.parquet", index=False)
    anywhere_in(random, optical, 2000).round(5).to_parquet(folder / "randoms.parquet", index=False)
    event_map(optical.ra.mean(), optical.dec.mean()).write(folder / "event.multiorder.fits", overwrite=True)


def anywhere_in(random: np.random.RandomState, field: pd.DataFrame, count: int) -> pd.DataFrame:
    """Uniform positions in the box around a catalog."""
    return pd.DataFrame(
        {axis: random.uniform(field[axis].min(), field[axis].max(), count) for axis in ("ra", "dec")}
    )


def clustered_galaxies(random: np.random.RandomState, field: pd.DataFrame, count: int = 500) -> Table:
    """Half of the galaxies are in groups of five, about 15″ wide."""
    places = anywhere_in(random, field, count).to_numpy(copy=True)
    redshifts = random.uniform(0.02, 0.3, count)
    members = np.arange(count // 2)
    leaders = members // 5 * 5
    places[members] = places[leaders] + random.normal(0, 15 / 3600, (len(members), 2))
    redshifts[members] = redshifts[leaders]
    major_arcsec = random.uniform(0.2, 0.5, count) / redshifts
    return Table(
        {
            "name": np.char.mod("gal%03d", np.arange(1, count + 1)),
            "ra": places[:, 0].round(6) * u.deg,
            "dec": places[:, 1].round(6) * u.deg,
            "z": redshifts.round(3),
            "a": major_arcsec.round(1) * u.arcsec,
            "b": (major_arcsec * random.uniform(0.3, 1, count)).round(1) * u.arcsec,
            "pa": random.uniform(0, 180, count).round() * u.deg,
        }
    )


def supernovae_in(random: np.random.RandomState, galaxies: Table) -> pd.DataFrame:
    """Three supernovae on the major axes of large galaxies, and one that is far from any galaxy."""
    hosts = galaxies[np.argsort(-galaxies["a"], kind="stable")[:3]]
    centres = SkyCoord(hosts["ra"].quantity, hosts["dec"].quantity)
    places = centres.directional_offset_by(
        hosts["pa"].quantity, random.uniform(0.4, 0.9, 3) * hosts["a"].quantity
    )
    return pd.DataFrame(
        {
            "name": ["SN-A", "SN-B", "SN-C", "SN-D"],
            "ra": np.append(places.ra.deg, 150.21).round(6),
            "dec": np.append(places.dec.deg, 2.09).round(6),
        }
    )


def target_list(stars: pd.DataFrame) -> pd.DataFrame:
    """An observer's list, in sexagesimal."""
    places = SkyCoord(stars.ra.to_numpy(), stars.dec.to_numpy(), unit="deg")
    return pd.DataFrame(
        {
            "name": np.char.mod("T%d", np.arange(1, len(stars) + 1)),
            "ra": places.ra.to_string(u.hour, sep=":", precision=3, pad=True),
            "dec": places.dec.to_string(sep=":", precision=2, pad=True, alwayssign=True),
        }
    )


def detections(
    random: np.random.RandomState, stars: pd.DataFrame, supernovae: pd.DataFrame, field: pd.DataFrame
) -> pd.DataFrame:
    """Ten nights of the stars, the supernovae once they have exploded, and two artefacts each night."""
    first_nights = 1 + 2 * np.arange(len(supernovae))
    scatter_mag = np.where(np.arange(len(stars)) % 13 == 2, 0.4, 0.02)
    nights = []
    for night in range(NIGHTS):
        seen = pd.concat(
            [
                stars.assign(mag=stars.mag + random.normal(0, scatter_mag)),
                supernovae.assign(mag=18.5 + 0.1 * (night - first_nights))[first_nights <= night],
                anywhere_in(random, field, 2).assign(mag=random.uniform(19, 21, 2)),
            ]
        )[["ra", "dec", "mag"]]
        seen[["ra", "dec"]] += random.normal(0, 0.1 / 3600, (len(seen), 2))
        nights.append(seen.assign(mjd=FIRST_MJD + night + 0.25))
    return pd.concat(nights).round({"ra": 7, "dec": 7, "mag": 2})


def event_map(ra_deg: float, dec_deg: float) -> Table:
    """A multi-order map of the whole sky, laid out as LIGO's are, with the probability in one short arc."""
    orders, pixels = [], []
    candidates = np.arange(12)
    for order in range(FINEST_MAP_ORDER + 1):
        near = []
        if order < FINEST_MAP_ORDER:
            centre = healpy.ang2vec(ra_deg, dec_deg, lonlat=True)
            near = healpy.query_disc(2**order, centre, np.radians(0.2), inclusive=True, nest=True)
        is_split = np.isin(candidates, near)
        pixels.append(candidates[~is_split])
        orders.append(np.full(len(pixels[-1]), order))
        candidates = (4 * candidates[is_split, None] + np.arange(4)).ravel()
    nsides, pixels = 2 ** np.concatenate(orders), np.concatenate(pixels)
    ra, dec = healpy.pix2ang(nsides, pixels, nest=True, lonlat=True)
    along_deg = ra - ra_deg
    across_deg = dec - dec_deg - 0.5 * along_deg - 3 * along_deg**2
    density = np.exp(-((along_deg / 0.05) ** 2 + (across_deg / 0.015) ** 2) / 2)
    density /= np.sum(density * healpy.nside2pixarea(nsides))
    return Table(
        {"UNIQ": 4 * nsides**2 + pixels, "PROBDENSITY": density.round(2) / u.sr},
        meta={"PIXTYPE": "HEALPIX", "ORDERING": "NUNIQ", "COORDSYS": "C"},
    )
