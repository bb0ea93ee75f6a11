import healpy
import numpy as np
import pytest
from astropy import units
from astropy.coordinates import offset_by

from tests.support import awkward_tables
from tiler import healpix, key


def positions(rng, rows, spread_arcsec):
    table = awkward_tables.catalog(rng, rows, spread_arcsec)
    return np.nan_to_num(table["ra"].to_pylist()), table["dec"].to_numpy()


def test_pixels_are_those_of_healpy():
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(0, 360, 200_000), rng.uniform(-90, 90, 200_000)
    special_decs = [-90, 90, 0, 89.9999999, -89.5, 30, *np.degrees(np.arcsin([2 / 3, -2 / 3]))]
    ra[:5000], dec[2500:7500] = (
        rng.choice([0, 45, 90, 270, 360 - 1e-13], 5000),
        rng.choice(special_decs, 5000),
    )
    assert (healpix.finest_pixels(ra, dec) == healpy.ang2pix(2**29, ra, dec, nest=True, lonlat=True)).all()


@pytest.mark.parametrize("order", [0, 1, 2, 4, 13, 29])
def test_neighbours_and_centres_are_those_of_healpy(order):
    rng, count = np.random.default_rng(order), 4**order
    # Corners and edges of the faces are pixels with one axis all zeros or all ones.
    masks = rng.choice([0, 0x5555_5555_5555_5555, 0x2AAA_AAAA_AAAA_AAAA], (2, 5000))
    pixels = (
        rng.integers(12, size=5000) * count
        + ((rng.integers(count, size=5000) | masks[0]) & ~masks[1]) % count
    )
    expected = healpy.get_all_neighbours(2**order, pixels, nest=True).T
    found = healpix.neighbourhoods(pixels, np.array(order))
    assert (found[:, 0] == pixels).all()
    assert (np.sort(found[:, 1:]) == np.sort(np.where(expected < 0, pixels[:, None], expected))).all()
    centres = healpy.pix2ang(2**order, pixels, nest=True, lonlat=True)
    np.testing.assert_allclose(key.centres(pixels, order), centres, atol=1e-11)
    assert healpy.max_pixrad(2**order, degrees=True) * 1.01 < healpix.GREATEST_RADIUS_DEG / 2**order


@pytest.mark.parametrize(("ra", "dec"), [(np.nan, 0), (np.inf, 0), (0, 90.1), (0, np.nan)])
def test_a_position_off_the_sky_has_no_pixel(ra, dec):
    with pytest.raises(ValueError, match="not on the sky"):
        healpix.finest_pixels(np.array([ra]), np.array([dec]))


@pytest.mark.parametrize("reach_deg", [1e-5, 0.01, 0.45, 3.6, 9.9, 29, 100])
def test_a_row_is_placed_wherever_its_reach_ends(reach_deg):
    rng = np.random.default_rng(1)
    ra, dec = positions(rng, 4000, 3 * 3600 * min(reach_deg, 10))
    pixels = healpix.finest_pixels(ra, dec)
    tiling = healpix.HealpixTiling.balanced(pixels, np.ones(len(ra)), 20, 24)
    home, copies = tiling.place(pixels, reach_deg)
    placed = np.zeros((len(ra), len(tiling)), bool)
    for rows, cells in [(np.arange(len(ra)), home), *copies]:
        placed[rows, cells] = True
    for heading in rng.uniform(0, 360, (20, len(ra))):
        far = offset_by(ra * units.deg, dec * units.deg, heading * units.deg, reach_deg * units.deg)
        cells = tiling.place(healpix.finest_pixels(far[0].deg, np.clip(far[1].deg, -90, 90)), 0).home
        assert placed[np.arange(len(ra)), cells].all()


@pytest.mark.parametrize("cell_rows", [10**6, 300, 5])
def test_cells_and_rims_are_those_that_a_search_finds(cell_rows):
    rng = np.random.default_rng(2)
    pixels = healpix.finest_pixels(*positions(rng, 5000, 60))
    tiling = healpix.HealpixTiling.balanced(pixels, np.ones(len(pixels)), cell_rows, 24)
    reach_deg = 10 ** rng.uniform(-5, 1, len(pixels))
    home, copies = tiling.place(pixels, reach_deg)
    assert (home == np.searchsorted(tiling.starts, pixels, side="right") - 1).all()
    order = healpix.margin_order(reach_deg)
    shift = 2 * (29 - order)
    around = healpix.neighbourhoods(pixels >> shift, order) << shift[:, None]
    leaves_cell = (np.searchsorted(tiling.starts, around, side="right") - 1 != home[:, None]).any(axis=1)
    assert {row for rows, _ in copies for row in rows} == set(np.flatnonzero(leaves_cell))
