"""Bounds against astropy and healpy, and the cells that they choose against the rows that they hold."""

import healpy
import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from skyjoin import UsageError, bounds
from skyjoin.bounds import cone, intervalset, polygon, rectangle
from skyjoin.query import limits
from tiler import healpix, ranges

RA, DEC = healpy.pix2ang(32, np.arange(12 * 32**2), lonlat=True)
SKY = SkyCoord(RA, DEC, unit="deg")


def inside(region):
    found = region.contains(RA, DEC)
    assert ranges.holds(limits.limits_of(region).keys(), healpix.finest_pixels(RA, DEC))[found].all()
    return found


@pytest.mark.parametrize("coordsys", ["equ", "gal"])
def test_rectangles_and_cones(coordsys):
    sky = SKY.galactic if coordsys == "gal" else SKY
    lon, lat = sky.spherical.lon.deg, sky.spherical.lat.deg
    across = ((lon > 350.1) | (lon < 20.1)) & (lat > -30.1) & (lat < 40.1)
    assert (inside(rectangle(350.1, -30.1, 20.1, 40.1, coordsys)) == across).all()
    assert (inside(rectangle(-9.9, 40.1, 20.1, -30.1, coordsys)) == across).all()
    assert (inside(rectangle(0, 70.1, 360, 90, coordsys)) == (lat > 70.1)).all()
    assert (
        inside(rectangle(20.1, -90, 350.1, 0.1, coordsys)) == (lon > 20.1) & (lon < 350.1) & (lat < 0.1)
    ).all()
    for centre, radius in [((359, 1), 9), ((77, -88), 11), ((0, 90), 120.1)]:
        apart = sky.separation(SkyCoord(*centre, unit="deg", frame=sky.frame.name)).deg
        assert (inside(cone(*centre, radius, coordsys)) == (apart <= radius)).all()


def test_polygons_have_great_circles_for_edges_and_need_not_be_convex():
    def convex(*vertices):
        pixels = healpy.query_polygon(32, healpy.ang2vec(*np.transpose(vertices), lonlat=True))
        return np.isin(np.arange(len(RA)), pixels)

    for vertices in (
        [(340, -21), (31, -10), (5, 61)],
        [(1, 50), (122, 60), (243, 40)],
        [(7, -3), (200, -70), (100, -9)],
    ):
        assert (inside(polygon(vertices)) == convex(*vertices)).all()
        assert (inside(polygon(vertices[::-1] + vertices[-1:])) == convex(*vertices)).all()
    a, b, c, d = (350.3, 0.2), (10.3, 11), (30.3, 0.2), (10.7, 41)
    assert (inside(polygon([a, b, c, d])) == convex(a, b, d) | convex(b, c, d)).all()
    in_galaxy = SKY.galactic.spherical
    assert (
        inside(polygon([a, b, d], "gal")) == polygon([a, b, d]).contains(in_galaxy.lon.deg, in_galaxy.lat.deg)
    ).all()


def test_edges_are_inside():
    assert rectangle(350, 0, 360, 90).contains([350, 0, 360, 123, 355], [0, 5, 5, 90, -1e-9]).tolist() == [
        1,
        1,
        1,
        1,
        0,
    ]
    assert cone(0, 0, "1arcmin").contains([0, 0], [1 / 60, 1.0001 / 60]).tolist() == [1, 0]
    assert polygon([(0, 0), (10, 0), (0, 10)]).contains([10, 5, 0, 5], [0, 0, 5, -1e-9]).tolist() == [
        1,
        1,
        1,
        0,
    ]
    times = intervalset((1, 5), (2, 3), (9, np.inf)).contains([0, 1, 4, 5, 6, 1e9, np.nan])
    assert times.tolist() == [0, 1, 1, 1, 0, 1, 0]
    assert not rectangle(0, -90, 360, 90).contains(np.nan, np.nan).any()


def test_the_cells_of_small_bounds_hold_all_their_rows_and_little_else():
    rng = np.random.default_rng(0)
    for lon, lat, size in zip(
        rng.choice([0, 45, 90, 200.3], 40),
        rng.choice([0, 41.81, 89.99, -90], 40),
        10 ** rng.uniform(-4, 0, 40),
        strict=True,
    ):
        around = SkyCoord(lon, lat, unit="deg").directional_offset_by(
            rng.uniform(0, 7, 500), rng.uniform(0, size / 30, 500)
        )
        ra, dec = around.ra.deg, around.dec.deg
        box = rectangle(lon - size, max(lat - size, -90), lon + size, min(lat + size, 90))
        for region in (cone(lon, lat, size), polygon(list(zip(ra[:3], dec[:3], strict=True))), box):
            keys = limits.limits_of(region).keys()
            assert ranges.holds(keys, healpix.finest_pixels(ra, dec))[region.contains(ra, dec)].all()
            assert np.diff(keys)[::2].sum() / healpix.PIXEL_COUNT * 41253 < 20 * size**2 + 1e-4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rectangel(0, 0, 1, 1)", "Did you mean 'rectangle'"),
        ("cone(10, 200, 1)", "swapped"),
        ("cone(10, 20)", "needs a radius"),
        ("cone(1, 2, 3, coordsys='ecl')", '"equ" or "gal"'),
        ("polygon([(0, 0), (1, 1), (1, 0), (0, 1)])", "must not cross"),
        ("polygon([(0, 0), (120, 0), (240, 0)])", "within 89°"),
        ("intervalset((2, 1))", "ends before it begins"),
        ("intervalset(1, 2)", "pairs of numbers"),
        ("(55000, 55010)", "none of those"),
        ("open('x')", "no shape 'open'"),
        ("cone(1, 2, 3).lon", "only numbers"),
        ("[" * 5000, "nested|too many"),
        ("-" * 50_000 + "1", "nested"),
        ("1," * 10**6, "limit of 100000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(UsageError, match=message):
        limits.limits_of(text)


def test_any_text_gives_what_python_gives_or_a_usage_error():
    rng, compared = np.random.default_rng(0), 0
    text = "[ ( cone ( 1 , - 2 , 90 / 3 ) , intervalset ( ( 5 , inf ) ) ) , "
    text += "rectangle ( 9 , 8 , 7 , 6 , 'gal' ) ]"
    noise = [
        *text.split(),
        *"'\\\0\né\udc80=*.",
        "polygon",
        "None",
        "True",
        "1e999",
        "9" * 400,
        "0",
        "'1deg'",
        "''",
    ]
    for _ in range(4000):
        words, place = text.split(), rng.integers(len(text.split()))
        words[place : place + rng.integers(3)] = [
            noise[n] for n in rng.integers(len(noise), size=rng.integers(3))
        ]
        try:
            ours = limits.limits_of(" ".join(words))
        except UsageError:
            continue
        compared += 1
        assert ours == limits.limits_of(
            eval(" ".join(words).replace("\n", " "), vars(bounds) | {"inf": np.inf})
        )
    assert compared > 300
