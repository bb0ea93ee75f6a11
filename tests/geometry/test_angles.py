import warnings

import numpy as np
import pyarrow as pa
import pytest
from astropy import units
from astropy.coordinates import Angle

from skyjoin import angles
from skyjoin.errors import UsageError
from skyjoin.geometry.sky import sexagesimal


def test_a_radius_is_what_astropy_reads_or_a_usage_error():
    rng, read = np.random.default_rng(0), 0
    pieces = [*"0123456789" * 2, *".-+e ,_\0²", "nan", "inf", "e999"]
    for _ in range(3000):
        text = "".join(rng.choice(pieces, rng.integers(4))) + rng.choice(
            ["arcsec", "arcmin", "deg", "mas", "rad", "kg", "x"]
        )
        try:
            degrees = angles.parse_angle(text, "--radius").degrees
        except UsageError:
            continue
        read += 1
        assert degrees == pytest.approx(units.Quantity(text).to_value("deg"), rel=1e-14), text
    assert read > 500


def test_sexagesimal_is_what_astropy_reads_or_no_angle():
    rng = np.random.default_rng(1)
    parts = [
        ["", "", "+", "-", "--"],
        ["0", "00", "12", "89", "1.5", ""],
        [":", " ", "d", "  ", "x"],
        ["00", "7", "59", "60", "3.5", "-1"],
        [":", " ", "m", ""],
        ["", "00", "59.999", "61", "1e1", "."],
    ]
    texts = ["".join(rng.choice(choices) for choices in parts) for _ in range(3000)]
    values, compared = sexagesimal.parse(pa.array(texts, pa.large_string())).values, 0
    for text, value in zip(texts, values, strict=True):
        if not np.isnan(value):
            # astropy does not take a mixture of separators, or one at the end.
            plain = " ".join(text.translate(str.maketrans(":dm", "   ")).split())
            with warnings.catch_warnings(action="ignore"):
                assert value == pytest.approx(Angle(plain, "deg").deg, abs=1e-12), text
            compared += 1
    assert compared > 300
