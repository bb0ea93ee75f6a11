"""`--in` reads a MOC in each of the forms in which it is saved."""

import gzip
import io

import healpy
import numpy as np
import pytest
from astropy.io import fits

# Cell 1 of order 1, and cells 20 to 22 of order 2.
NUNIQ = [16 + 1, 64 + 20, 64 + 21, 64 + 22]
INSIDE = [4, 5, 6, 7, 20, 21, 22]


def as_fits(values, form="K", name="UNIQ", **cards):
    table = fits.BinTableHDU.from_columns([fits.Column(name, form, array=np.array(values))])
    table.header.update(cards)
    table.writeto(content := io.BytesIO())
    return content.getvalue()


def selected(cli, content):
    """The rows are the centres of the cells of order 2."""
    centres = zip(*healpy.pix2ang(4, np.arange(1, 192), nest=True, lonlat=True), strict=True)
    return cli("select", cli.table("cells.tsv", "ra dec", centres), "--in", cli.file("area.moc", content))


FORMS = {
    "no MOCORDER": as_fits(NUNIQ, ORDERING="NUNIQ"),
    "no keywords": as_fits(NUNIQ, "J", "NPIX"),
    "too low a MOCORDER": as_fits(NUNIQ, ORDERING="NUNIQ", MOCORDER=1),
    "ranges": as_fits(np.array([4, 8, 20, 23]) << 54, name="RANGE", ORDERING="RANGE"),
    "short ranges": as_fits(np.array([4, 8, 20, 23]) << 22, "J", "RANGE", ORDERING="RANGE"),
    "gzipped": gzip.compress(as_fits(NUNIQ, ORDERING="NUNIQ", MOCORDER=2)),
    "ASCII": b"1/1\n2/20-22 5/\n",
    "ASCII of version 1": b"#MOCORDER 2\r\n1/1 2/20,21,22\r\n",
    "ASCII of space": b"s1/1 2/20-22",
    "JSON": b'\xef\xbb\xbf{\n "1": [1],\n "2": [20, 21, 22], "4": []}',
    "gzipped JSON": gzip.compress(b'{"1":[1],"2":[20,21,22]}'),
}
WRONG = {
    "no cell": as_fits([17, 2], ORDERING="NUNIQ"),
    "a map": as_fits(range(12), name="COUNT", ORDERING="NESTED"),
    "a catalog": as_fits(NUNIQ, name="id"),
    "truncated": as_fits(NUNIQ, ORDERING="NUNIQ")[: 2 * 2880 + 16],
    "beyond the sky": b'{"1":[999]}',
    "backwards": b"2/22-20",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_moc_selects_its_cells(cli, form):
    assert sorted(map(int, selected(cli, FORMS[form]).column("n"))) == INSIDE


@pytest.mark.parametrize("form", WRONG)
def test_what_is_no_whole_moc_is_refused(cli, form):
    selected(cli, WRONG[form]).fails(1, "area.moc")
