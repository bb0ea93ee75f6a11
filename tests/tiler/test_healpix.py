import healpy
import numpy as np
import pytest
from astropy import units
from astropy.coordinates import offset_by

from tests.support import awkward_tables
from tiler import healpix
from tiler.interiors import Interiors


def positions(rng, rows, spread_arcsec):
    table = awkward_tables.catalog(rng, rows, spread_arcsec)
    return np.nan_to_num(table["ra"].to_pylist()), table["dec"].to_numpy()


def test_pixels_are_those_of_healpy():
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(0, 360, 20_000), rng.uniform(-90, 90, 20_000)
    assert (
        healpix.finest_pixels(ra, dec) >> 18 == healpy.ang2pix(2**20, ra, dec, nest=True, lonlat=True)
    ).all()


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
@pytest.mark.parametrize("reach_deg", [0.0, 1e-4, 0.057, 0.11, "varied"])
@pytest.mark.slow
def test_the_map_of_interiors_places_rows_as_their_pixels_do(cell_rows, reach_deg):
    rng = np.random.default_rng(2)
    ra, dec = positions(rng, 20_000, 20 * 3600)
    ra = np.append(ra % 360, [0, 90, 360 - 1e-13, 270 - 1e-9] * 500)
    dec = np.append(dec, rng.uniform(-90, 90, 2000))
    reach_deg = 10 ** rng.uniform(-3, 0.5, len(ra)) if reach_deg == "varied" else reach_deg
    pixels = healpix.finest_pixels(ra, dec)
    tiling = healpix.HealpixTiling.balanced(pixels, np.ones(len(ra)), cell_rows, 24)

    def entries(placement):
        copies = {entry for batch in placement.copies for entry in zip(*batch, strict=True)}
        return copies | set(enumerate(placement.home))

    assert entries(tiling.place_positions(ra, dec, reach_deg)) == entries(tiling.place(pixels, reach_deg))


@pytest.mark.parametrize("order", [0, 3, 7])
def test_the_map_of_interiors_is_right_at_the_very_edges(order):
    rng = np.random.default_rng(order)
    pixels = np.arange(12 * 4**order)
    edges = np.hstack(healpy.boundaries(2**order, rng.choice(pixels, 3000), 8, nest=True))
    edges += rng.normal(size=edges.shape) * 10 ** rng.uniform(-9, -4, edges.shape[1])
    ra, dec = healpy.vec2ang(edges.T, lonlat=True)
    cells = Interiors(pixels, np.full(len(pixels), order)).cells_of(ra, dec, np.array(29))
    assert (cells >= 0).mean() > 0.02
    assert (cells == healpy.ang2pix(2**order, ra, dec, nest=True, lonlat=True))[cells >= 0].all()


@pytest.mark.parametrize("rim_order", [-1, 0, 1])
def test_a_face_has_no_interior_for_a_reach_of_half_its_width(rim_order):
    ra, dec = (axis.ravel() for axis in np.mgrid[0:360:3.0, -90:91:3.0])
    assert (Interiors(np.arange(12), np.zeros(12, int)).cells_of(ra, dec, np.array(rim_order)) < 0).all()


def test_the_map_of_interiors_settles_all_but_the_rims():
    rng = np.random.default_rng(3)
    ra, dec = rng.uniform(0, 360, 50_000), np.degrees(np.arcsin(rng.uniform(-1, 1, 50_000)))
    cells = Interiors(np.arange(192), np.full(192, 2)).cells_of(ra, dec, np.array(8))
    assert (cells >= 0).mean() == pytest.approx((62 / 64) ** 2, abs=0.005)
    assert (cells == healpy.ang2pix(4, ra, dec, nest=True, lonlat=True))[cells >= 0].all()
