"""`healpix(ra, dec, order)`: the NESTED HEALPix pixel of a position."""

import numpy as np

from skyjoin.expressions.arithmetic import numeric
from skyjoin.expressions.values import OperandError, Value, from_numpy, missing
from tiler.healpix import FINEST_ORDER, finest_pixels


def healpix(*values: Value) -> Value:
    """The pixel is missing where either angle is."""
    if len(values) != 3:
        raise TypeError("takes RA and Dec in degrees, and an order, as in healpix(ra, dec, 6)")
    ra, dec, order = values
    if type(order) is not int or not 0 <= order <= FINEST_ORDER:
        raise ValueError(f"takes an order from 0 to {FINEST_ORDER}, as a constant. NSIDE is 2 ** order")
    ra_deg, dec_deg = np.broadcast_arrays(*(np.asarray(numeric(angle), np.float64) for angle in (ra, dec)))
    is_unknown = missing(ra) | missing(dec) | ~np.isfinite(ra_deg) | ~np.isfinite(dec_deg)
    ra_deg, dec_deg = np.where(is_unknown, 0, ra_deg), np.where(is_unknown, 0, dec_deg)
    if np.any(is_beyond_pole := np.abs(dec_deg) > 90):
        raise OperandError.at(
            dec, is_beyond_pole, "is beyond ±90°. healpix takes RA and then Dec, in degrees"
        )
    pixels = finest_pixels(ra_deg.ravel() % 360, dec_deg.ravel()) >> 2 * (FINEST_ORDER - order)
    return from_numpy(pixels.reshape(ra_deg.shape), is_unknown)
