"""Ellipses, extended sources, epochs and shifts, beside brute force with vectors in three dimensions."""

import numpy as np
import pyarrow as pa
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table
from astropy.time import Time

import skyjoin
from tests.support import awkward_tables, brute_force
from tests.support.real_data import real
from tests.support.surveys import Database

FINDS = ["all", "nearest", "nearest-right", "one-to-one"]
ARCSEC = np.radians(1 / 3600)
ELLIPSE = "a:arcsec,b:arcsec,pa"
MOTION = {"pmra2": "east", "pmdec2": "north", "epoch2": 2016}


def catalog(rng, rows=80):
    """With a few huge ellipses and fast stars."""
    table, is_rare = awkward_tables.catalog(rng, rows, 3), rng.random(rows) < 0.03
    a = rng.uniform(0.3, 3, rows) * np.where(is_rare, 3000, 1)
    east, north = rng.normal(0, 80, (2, rows)) * np.where(is_rare, 100, 1)
    columns = {"a": a, "b": a * rng.uniform(0.1, 1, rows), "pa": rng.uniform(-180, 360, rows)}
    columns |= {"corr": rng.uniform(-0.9, 0.9, rows), "east": east, "north": north}
    return pa.table(table.to_pydict() | columns | {"mjd": rng.uniform(40_000, 62_000, rows)})


def basis(table):
    """Each row's unit vector, and those to its east and north."""
    ra, dec = np.radians([table["ra"], table["dec"]])
    up = np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], -1)
    east = np.stack([-np.sin(ra), np.cos(ra), 0 * ra], -1)
    return up, east, np.cross(up, east)


def covariances(table, form):
    """As 3 × 3 matrices, in square arcseconds."""
    (_, east, north), (a, b, pa, corr) = (
        basis(table),
        (np.array(table[name])[:, None] for name in ("a", "b", "pa", "corr")),
    )
    sin, cos = np.sin(np.radians(pa)), np.cos(np.radians(pa))
    roots = {
        "err": (a * east, a * north),
        "err_ellipse": (a * (sin * east + cos * north), b * (cos * east - sin * north)),
        "err_radec": (a * east + corr * b * north, np.sqrt(1 - corr**2) * b * north),
    }
    return sum(root[:, :, None] * root[:, None, :] for root in roots[form])


def along_and_across(left, right, matrices):
    """Each side's matrices for each pair, on the great circle through the two."""
    ups = basis(left)[0][:, None], basis(right)[0][None]
    pole = np.cross(ups[0], ups[1] - ups[0])
    with np.errstate(invalid="ignore"):
        pole /= np.linalg.norm(pole, axis=-1, keepdims=True)
    axes = [np.stack([np.cross(pole, up), pole], -2) for up in ups]
    return [
        one @ own @ one.swapaxes(-1, -2)
        for one, own in zip(axes, (matrices[0][:, None], matrices[1]), strict=True)
    ]


def mahalanobis(apart, matrix):
    across = matrix[..., 1, 1] / (matrix[..., 0, 0] * matrix[..., 1, 1] - matrix[..., 0, 1] ** 2)
    return np.where(apart < 1e-9, 0, apart * np.sqrt(across))


def check(left, right, scores, most, name, find, apart, **options):
    result = skyjoin.xmatch(left, right, find=find, how="outer", **options)
    expected = brute_force.rows(scores <= most, scores.round(7), find, how="outer")
    assert sorted(brute_force.rows_of(result), key=str) == sorted(expected, key=str)
    pairs = result.filter(result[name].is_valid())
    places = np.array(pairs["n_1"]), np.array(pairs["n_2"])
    assert len(pairs) > 10 and np.array(pairs[name]) == pytest.approx(scores[places], abs=1e-6)
    assert np.array(pairs["sep_arcsec"]) == pytest.approx(apart[places], abs=1e-6)
    assert result.schema.names[-2:] == ["sep_arcsec", name] or name == "sep_arcsec"


@pytest.mark.parametrize(
    "forms", [("err_ellipse", "err_ellipse"), ("err_radec", "err"), ("err", "err_ellipse")]
)
def test_error_ellipses(rng, tuning, forms):
    left, right = sides = catalog(rng), catalog(rng)
    apart, cap = brute_force.separations_arcsec(left, right), rng.choice([None, 5])
    sigmas = mahalanobis(apart, sum(along_and_across(left, right, list(map(covariances, sides, forms)))))
    values = {"err": "a:arcsec", "err_ellipse": ELLIPSE, "err_radec": "a:arcsec,b:arcsec,corr"}
    options = {f"{form}{digit}": values[form] for digit, form in enumerate(forms, 1)} | tuning
    sigmas[apart > (cap or np.inf)] = np.inf
    check(left, right, sigmas, 2.5, "sigmas", rng.choice(FINDS), apart, sigma=2.5, radius=cap, **options)


@pytest.mark.parametrize("side", [0, 1])
def test_extended_sources(rng, tuning, side):
    left, right = sides = catalog(rng), catalog(rng)
    apart = brute_force.separations_arcsec(left, right)
    dlr = mahalanobis(
        apart, along_and_across(left, right, [covariances(one, "err_ellipse") for one in sides])[side]
    )
    check(left, right, dlr, 1, "dlr", rng.choice(FINDS), apart, **{f"semiaxes{side + 1}": ELLIPSE}, **tuning)


@pytest.mark.parametrize("find", FINDS)
def test_a_star_moves_to_each_partner_s_own_epoch(rng, tuning, find):
    left, right = catalog(rng), catalog(rng)
    up, east, north = basis(right)
    years = 2000 + (np.array(left["mjd"]) - 51544.5) / 365.25 - 2016
    speed = (
        (np.array(right["east"])[:, None] * east + np.array(right["north"])[:, None] * north) * ARCSEC / 1000
    )
    then, seen = up + years[:, None, None] * speed, basis(left)[0][:, None]
    apart = np.arctan2(np.linalg.norm(np.cross(then, seen), axis=-1), (then * seen).sum(-1)) / ARCSEC
    check(left, right, apart, 3, "sep_arcsec", find, apart, radius=3, epoch1="mjd:mjd", **MOTION, **tuning)


def test_a_shift_moves_one_side_north_and_over_the_pole(rng, tuning):
    left = catalog(rng).filter(pa.compute.field("ra") >= 0)
    up, _, north = basis(left)
    x, y, z = (up * np.cos(50 * ARCSEC) + north * np.sin(50 * ARCSEC)).T
    right = pa.table(
        {"n": left["n"], "ra": np.degrees(np.arctan2(y, x)), "dec": np.degrees(np.arctan2(z, np.hypot(x, y)))}
    )
    for sides, option in (((left, right), "shift"), ((right, left), "shift2")):
        found = skyjoin.xmatch(*sides, radius="1mas", **{option: "50arcsec"}, **tuning)
        assert {(n, n, None) for n in left["n"].to_pylist()} <= set(brute_force.rows_of(found))


def test_position_angles_turn_with_the_frame():
    source = SkyCoord(40, 30, unit="deg", frame="galactic")
    around = source.directional_offset_by([25, 115] * units.deg, 8 * units.arcsec).icrs
    galaxy = pa.table({"l": [40.0], "b": [30.0]})
    found = skyjoin.xmatch(
        galaxy, around, ra1="l", dec1="b", frame1="galactic", semiaxes1=(10 * units.arcsec, 2, 25)
    )
    assert found["index_2"].to_pylist() == [0] and found["dlr"][0].as_py() == pytest.approx(0.8)


def test_blanks_and_fill_values_are_counted(cli):
    rows = [(1, 0, "", "", "", 0), (2, 0, 5, "", "", 1e20), (3, 0, 5, 1, 0, 0)]
    left = cli.table("a.tsv", "ra dec a b pa pm", rows)
    right = cli.table("b.tsv", "ra dec year", [(1, 0, 2000), (2.001, 0, 2000), (3.001, 0, "")])
    done = cli("xmatch", left, right, "--semiaxes1", ELLIPSE, "--radius", 9, "--ordered")
    assert done.pairs("n") == [("1", "1"), ("2", "2")] and "1 with a blank semi-axis" in done.err
    assert "1 with a blank minor axis" in done.err
    done = cli("xmatch", left, right, "--err1", "a:arcsec", "--radius", 9, "--ordered")
    assert done.column("n_1") == ["1", "2", "3"] and "1 with a blank error" in done.err
    motion = ("--pmra1", "pm", "--pmdec1", "pm", "--epoch1", 2016, "--epoch2", "year")
    done = cli("xmatch", left, right, "--radius", 4, *motion)
    assert len(done.rows) == 3 and "1 left in place" in done.err and "1 with a blank epoch" in done.err


@pytest.mark.parametrize(
    "option",
    [
        ("--err1", "a:arcsec"),
        ("--err-ellipse1", ELLIPSE),
        ("--err-radec1", "a:arcsec,b:arcsec"),
        ("--err-radec1", "b:arcsec,a:arcsec"),
        ("--semiaxes1", ELLIPSE),
    ],
)
def test_a_row_of_unknown_size_is_matched_within_the_radius_or_is_malformed(cli, option):
    left = cli.table(
        "a.tsv", "ra dec a b pa", [(1, 0, "", 0.1, 0), (2, 0, 0.1, 0.1, 0), ("", "", "", "", "")]
    )
    right = cli.table("b.tsv", "ra dec", [(1.001, 0), (1, 0.001), (1, 0.002), (2.001, 0), (2, 0)])
    done = cli("xmatch", left, right, *option, "--radius", 5)
    assert sorted(done.pairs("n")) == [("1", "1"), ("1", "2"), ("2", "5")]
    cli("xmatch", left, right, *option, "-o", "out.tsv").fails(1, "line 2", "blank", "--radius")
    assert cli("xmatch", left, right, *option, "--rejects", "bad.tsv").pairs("n") == [("2", "5")]


def test_an_error_ellipse_with_no_minor_axis_is_a_circle(cli):
    left = cli.table("a.tsv", "ra dec a b pa", [(1, 0, 2, "", 0)])
    right = cli.table("b.tsv", "ra dec", [(1.001, 0)])
    [sigmas] = cli("xmatch", left, right, "--err-ellipse1", ELLIPSE).column("sigmas")
    assert float(sigmas) == pytest.approx(1.8)


def test_gaia_s_fill_values_are_no_motions():
    files = (real(f"sky/ngc188/{name}") for name in ("gaia_results.fits", "2MASS_results.ecsv"))
    options = {"pmra1": "pmra", "pmdec1": "pmdec", "epoch1": 2015.5, "epoch2": "1999-10-19"}
    assert len(skyjoin.xmatch(*files, radius=1, **options)) == 4323


@pytest.mark.filterwarnings("ignore:ERFA function")
@pytest.mark.parametrize("years", [1990, [1990, 2005]])
def test_a_sky_coord_brings_its_motions_and_epoch(years):
    speeds = {"pm_l_cosb": [900, -50] * units.mas / units.yr, "pm_b": [300, 700] * units.mas / units.yr}
    stars = SkyCoord([10, 50], [20, -5], unit="deg", frame="galactic", obstime="J2016", **speeds)
    moved = stars.apply_space_motion(when := Time(years, format="jyear")).icrs
    seen = SkyCoord(moved.ra, moved.dec, obstime=when)
    found = skyjoin.xmatch(Table({"at": seen}), stars, radius="1mas")
    assert len(found) == 2 and found.schema.names == [
        "at.ra_1",
        "at.dec_1",
        "index_2",
        "ra_2",
        "dec_2",
        "sep_arcsec",
    ]
    assert len(skyjoin.xmatch(SkyCoord(moved.ra, moved.dec), stars, radius=1)) == 0


CRITERIA = [
    {"err_ellipse": ELLIPSE, "sigma": 2},
    {"semiaxes2": ELLIPSE, "shift": "1arcsec"},
    {"err_radec1": "1,2,0.5", "err2": 0.5, "epoch1": "mjd:mjd", **MOTION},
    {"radius": 3, "epoch1": "mjd:mjd", **MOTION},
]


@pytest.mark.parametrize("options", CRITERIA, ids=lambda options: next(iter(options)))
@pytest.mark.slow
def test_stored_tables_and_links_take_every_criterion(rng, tmp_path, options):
    db, a, b = Database(tmp_path), catalog(rng), catalog(rng)
    db.add("a", a, "--tile-rows", 30)
    db.add("b", b[:50], "--tile-rows", 20)
    db.run("link", "a", "b", *(f"--{name.replace('_', '-')}={value}" for name, value in options.items()))
    db.add("b", b[50:], "--append")
    expected = brute_force.rows_of(skyjoin.xmatch(a, b, find="nearest", **options))
    assert db.rows("a.n, b.n FROM a, b") == [row[:2] for row in expected] != []
    for inputs in (("db:a", "db:b"), (a, "db:b"), ("db:a", b)):
        assert brute_force.rows_of(skyjoin.xmatch(*inputs, find="nearest", db=db.root, **options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"err_ellipse": "1,2"}, "must be 3 values"),
        ({"err_ellipse": "1,-2,0"}, "not negative"),
        ({"err_ellipse": "negative:arcsec,1,0"}, "is a negative error"),
        ({"err_ellipse1": "1,1,0", "err1": 1}, "only one of err1= and err_ellipse1="),
        ({"err_radec": "1,1,2"}, "from -1 to 1"),
        ({"err_radec": "1,1,negative"}, "no correlation"),
        ({"semiaxes": 5}, "semiaxes1= or semiaxes2="),
        ({"semiaxes1": "5,2"}, "position angle"),
        ({"semiaxes1": 5, "err": 1}, "takes no errors"),
        ({"radius": 1, "pmra1": "ra", "pmdec1": "ra", "epoch1": 2000, "epoch2": "mjd"}, "add :mjd or :jd"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(skyjoin.SkyjoinError, match=message):
        skyjoin.xmatch(pa.table({"ra": [1.0], "dec": [1.0], "negative": [-2.0], "mjd": [55000.0]}), **options)
