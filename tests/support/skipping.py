"""Tables whose row groups and leaves are each in one place, and runs with and without skipping."""

import re
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skyjoin.operations import skipping
from tiler import healpix

# RA 0, the antimeridian, both poles, and places with nothing special about them.
PLACES = [(0, 0), (0, 62), (180, 0), (180, -48), (0, 90), (0, -90), (45, 41.8), (100, 20), (270, -30)]
SEEDS_AND_STEPS = [(0, 3), *(pytest.param(seed, 1, marks=pytest.mark.slow) for seed in (1, 2))]
"""For a property test, which takes every so many of its cases."""


def assert_skipping_keeps_rows(cli, *command):
    """Compare with a run that has no sieve. Gives the rows, and the share of the large side that was read."""
    skipped = cli(*command)
    with mock.patch.object(skipping, "_sieve_for", return_value=None):
        whole = cli(*command)
    assert (skipped.code, whole.code) == (0, 0), skipped.err + whole.err
    assert sorted(skipped.out.splitlines()) == sorted(whole.out.splitlines()), command
    return skipped.out.splitlines()[1:], share_read(skipped.err)


def share_read(summary):
    """Of the input of which least was read."""
    shares = []
    for line in summary.splitlines():
        counts = re.findall(
            r"(\d+) of (?:their )?(\d+) (?:leaves|row groups|features)", line.replace(",", "")
        )
        shares.append(np.prod([int(read) / int(total) for read, total in counts]))
    return min(shares)


def scattered_around(random, place, count, spread_deg):
    """RA and Dec of points that are spread alike in all directions, also at a pole."""
    ra, dec = np.radians(place)
    middle = np.array([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    x, y, z = middle[:, None] + np.radians(spread_deg) * random.normal(size=(3, count))
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def stars(random, rows_per_place, spread_deg=1.0, places=PLACES):
    """A catalog in HEALPix order, with errors and motions of which a few are large or missing."""
    ra, dec = np.concatenate([scattered_around(random, one, rows_per_place, spread_deg) for one in places], 1)
    keys = healpix.finest_pixels(ra, dec)
    order, count = np.argsort(keys), len(keys)
    east, north = random.normal(size=(2, count)) * random.choice([10, 30_000], count, p=[0.9, 0.1])
    return pa.table(
        {
            "_healpix_29": keys[order],
            "id": np.arange(count),
            "ra": ra[order],
            "dec": dec[order],
            "size": random.choice([30.0, 1500.0], count, p=[0.95, 0.05]),
            "east": pa.array(east, mask=random.random(count) < 0.1),
            "north": north,
            "year": random.choice([1950.0, 2016.0], count, p=[0.05, 0.95]),
            "z": random.uniform(0.002, 0.1, count),
        }
    )


def write_catalog(table, folder, order, **parquet_options):
    """A HATS catalog with leaves of one order."""
    pixels = table["_healpix_29"].to_numpy() >> 2 * (healpix.FINEST_ORDER - order)
    for pixel in np.unique(pixels):
        leaf = folder / f"dataset/Norder={order}/Dir={pixel // 10_000 * 10_000}/Npix={pixel}.parquet"
        leaf.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table.filter(pixels == pixel), leaf, **parquet_options)
    pq.write_metadata(table.schema, folder / "dataset/_common_metadata")
    lines = "".join(f"{order},{pixel}\n" for pixel in np.unique(pixels))
    (folder / "partition_info.csv").write_text(f"Norder,Npix\n{lines}")
    (folder / "properties").write_text("dataproduct_type=object\nhats_col_ra=ra\nhats_col_dec=dec\n")
    return folder
