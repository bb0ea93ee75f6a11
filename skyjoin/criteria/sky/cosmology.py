"""Angular diameter distances, from a series that is fitted once to one of astropy's cosmologies."""

import msgspec
import numpy as np
from numpy.polynomial import Chebyshev

from skyjoin.errors import UsageError

DEFAULT = "Planck18"
MOST_REDSHIFT = 30
"""No galaxy is known beyond it, and fill values such as 99 are."""
_DOMAIN = (0.0, float(np.log1p(MOST_REDSHIFT)))
# It brings the series as close to astropy as astropy's own integrals are to the truth.
_DEGREE = 32


class Cosmology(msgspec.Struct, frozen=True):
    """Astropy integrates once for each redshift, and takes a second to load. Tasks need neither."""

    name: str
    coefficients: tuple[float, ...]
    """Of the transverse comoving distance in kpc over ln(1 + z), as a Chebyshev series in ln(1 + z)."""

    @classmethod
    def named(cls, given: str) -> "Cosmology":
        from astropy.cosmology import realizations

        name = next((one for one in realizations.available if one.lower() == given.lower()), None)
        if name is None:
            raise UsageError(f"--cosmology {given!r:.80} is none of {', '.join(realizations.available)}.")
        model = getattr(realizations, name)

        def fitted(log_stretch: np.ndarray) -> np.ndarray:
            distances_kpc = model.comoving_transverse_distance(np.expm1(log_stretch)).to_value("kpc")
            return np.asarray(distances_kpc / log_stretch)

        return cls(name, tuple(map(float, Chebyshev.interpolate(fitted, _DEGREE, _DOMAIN).coef)))

    def angular_diameter_distances_kpc(self, redshifts: np.ndarray) -> np.ndarray:
        """For redshifts from 0 to `MOST_REDSHIFT`. NaN gives NaN."""
        log_stretch = np.log1p(redshifts)
        return np.asarray(Chebyshev(self.coefficients, _DOMAIN)(log_stretch) * log_stretch / (1 + redshifts))
