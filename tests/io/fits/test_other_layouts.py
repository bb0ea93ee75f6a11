"""FITS tables as IDL writes them, and with text in other encodings."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import skyjoin

RA, DEC = [10.0, 150.125, 20.0], [0.0, -2.5, 5.0]


@pytest.fixture
def match(cli):
    reference = cli.file("ref.csv", "id,ra,dec\nA,150.125,-2.5\n")
    return lambda *options: cli("xmatch", "a.fits", reference, "--radius", "1arcsec", *options)


@pytest.mark.parametrize(
    ("ra", "dec", "options"),
    [("RA", "DEC", ""), ("ALPHA_J2000", "DELTA_J2000", ""), ("A", "D", "--ra1 a --dec1 3")],
)
def test_each_item_of_one_row_of_arrays_is_a_row(match, ra, dec, options):
    flux = np.arange(6).reshape(1, 3, 2)
    columns = {"NAME": [["a", "bb", "c"]], ra: [RA], dec: [DEC], "FLUX": flux, "BANDS": [[7, 8]], "RUN": [4]}
    Table(columns).write("a.fits")
    [row] = match(*options.split()).rows
    values = [row[f"{name}_1"].replace(" ", "") for name in ("NAME", "FLUX", "BANDS", "RUN")]
    assert values == ["bb", "[2,3]", "[7,8]", "4"]


def test_arrays_of_variable_length_are_rows_too_and_keep_their_units(cli):
    columns = [
        fits.Column(name, "PD()", unit="rad", array=[np.radians(degrees)])
        for name, degrees in (("ra", RA), ("dec", DEC))
    ]
    fits.BinTableHDU.from_columns(columns).writeto("a.fits")
    assert len(skyjoin.select("a.fits")) == 3
    assert skyjoin.select("a.fits", in_="cone(20, 5, 1)")["dec"].to_pylist() == [np.radians(5)]


def test_one_source_with_arrays_stays_one_row(cli):
    Table({"ra": [1.0], "dec": [2.0], "x": [RA], "y": [DEC]}).write("a.fits")
    assert len(skyjoin.select("a.fits")) == 1


@pytest.mark.parametrize("kind", [fits.BinTableHDU, fits.TableHDU])
def test_text_in_latin_1_is_read_with_the_option_that_the_message_names(match, kind):
    text, number = ("6A", "D") if kind is fits.BinTableHDU else ("A6", "F8.3")
    columns = [("n", text, ["a", "M?ller", "c"]), ("ra", number, RA), ("dec", number, DEC)]
    kind.from_columns([fits.Column(name, form, array=values) for name, form, values in columns]).writeto(
        "a.fits"
    )
    Path("a.fits").write_bytes(Path("a.fits").read_bytes().replace(b"M?ller", b"M\xfcller"))
    match().fails(1, "a.fits", "--encoding latin-1")
    assert match("--encoding", "latin-1").column("n_1") == ["Müller"]
    assert match("--encoding1", "latin-1").column("n_1") == ["Müller"]
