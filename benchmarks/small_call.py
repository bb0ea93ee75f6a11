"""Time a match of 100 × 1,000 rows in pandas, by skyjoin and by astropy, once both are warm."""

import json
import statistics
import time

import astropy.units as u
import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord, search_around_sky

import skyjoin

CALLS = 50


def by_skyjoin(left, right):
    return skyjoin.xmatch(left, right, radius="1arcsec", into="pandas")


def by_astropy(left, right):
    a, b = (SkyCoord(side["ra"].to_numpy(), side["dec"].to_numpy(), unit="deg") for side in (left, right))
    i, j, separation, _ = search_around_sky(a, b, 1 * u.arcsec)
    sides = [left.take(i).add_suffix("_1"), right.take(j).add_suffix("_2")]
    pairs = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)
    return pairs.assign(sep_arcsec=separation.arcsec)


def main():
    ra, dec = np.random.default_rng(0).uniform([[0], [-60]], [[360], [60]], (2, 1000))
    right = pd.DataFrame({"id": np.arange(1000), "ra": ra, "dec": dec})
    left = right[:100].assign(dec=dec[:100] + 0.3 / 3600)
    matches = {"skyjoin_s": by_skyjoin, "astropy_s": by_astropy}
    times = {name: [] for name in matches}
    for _ in range(CALLS):
        for name, match in matches.items():
            started = time.perf_counter()
            pairs = match(left, right)
            times[name].append(time.perf_counter() - started)
            assert len(pairs) == len(left)
    print(json.dumps({name: statistics.median(seconds) for name, seconds in times.items()}))


if __name__ == "__main__":
    main()
