"""`associate` beside NWAY, beside the formulas on every choice of rows, and on surveys of known truth."""

import itertools
import re

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import norm

import skyjoin
from skyjoin.operations.associate import densities, lessons
from skyjoin.operations.associate.histograms import Histogram
from tests.support import awkward_tables, brute_force, mock_surveys
from tests.support.runs import INFRARED, OPTICAL, SAMPLES
from tests.support.surveys import Database
from tiler.healpix import finest_pixels

XRAY = SAMPLES / "xray.csv"
SAMPLE = ("associate", XRAY, OPTICAL, INFRARED, "--radius", 15, "--err", "err:arcsec")


def by_ids(result, count):
    frame = result.to_pandas()
    ids = [f"ID_{number + 1}" for number in range(count)]
    return frame.fillna(dict.fromkeys(ids, -99)).astype(dict.fromkeys(ids, int)).set_index(ids)


@pytest.mark.slow
@pytest.mark.parametrize("elliptical", [False, True])
@pytest.mark.parametrize(("count", "dec_deg", "radius"), [(2, 70, 12), (3, 2, 12), (4, -40, 9)])
def test_probabilities_equal_those_of_nway(rng, tmp_path, count, dec_deg, radius, elliptical):
    tables = mock_surveys.catalogs(rng, 60, [2500, 2000, 1500][: count - 1], 0.7, dec_deg, elliptical)
    completeness = [0.9, 0.8, 0.95][: count - 1]
    theirs = mock_surveys.by_nway(tmp_path, tables, ":a:b:pa" if elliptical else ":a", radius, completeness)
    errors = {"err_ellipse": "a:arcsec,b:arcsec,pa"} if elliptical else {"err": "a:arcsec"}
    files = sorted(tmp_path.glob("c?.fits"))
    ours = by_ids(skyjoin.associate(*files, radius=radius, completeness=completeness, **errors), count)
    assert sorted(ours.index) == sorted(theirs.index) and len(ours) > 60 * count
    for name in ("p_any", "p_i"):
        assert ours[name].to_numpy() == pytest.approx(
            theirs.loc[ours.index.tolist(), name].to_numpy(), abs=1e-5
        )


@pytest.mark.slow
def test_learnt_priors_rank_as_many_true_counterparts_first_as_nway(tmp_path):
    right = np.zeros(3, int)
    for seed in range(2):
        tables = mock_surveys.catalogs(np.random.default_rng(seed), 400, [7000, 4000])
        options = {"radius": 11, "err": "a:arcsec", "find": "best"}
        magnitudes = ("--mag", "C1:mag", "auto", "--mag", "C2:mag", "auto", "--mag-radius", "3")
        theirs = mock_surveys.by_nway(tmp_path, tables, ":a", 11, [0.9, 0.9], *magnitudes)
        right[0] += (theirs["C0_source"] == theirs["C1_source"])[theirs["match_flag"] == 1].sum()
        for place, prior in enumerate(["mag", None], 1):
            ours = skyjoin.associate(*tables, prior=prior, **options).to_pandas()
            right[place] += (ours["source_1"] == ours["source_2"]).sum()
    assert right[1] >= 0.99 * right[0] > right[2], right


def test_learnt_priors_rank_as_many_first_as_the_true_ones_in_crowded_unrelated_fields():
    right = np.zeros(3, int)
    for seed in range(2):
        tables = mock_surveys.unrelated_fields(np.random.default_rng(seed), 500, (10_000, 6000), 0.2)
        options = {"radius": 10, "err": "a:arcsec"}
        frame = skyjoin.associate(*tables, **options).to_pandas()
        weights = frame["p_i"].copy()
        for table, mag in zip(tables[1:], (frame["mag_2"], frame["mag_3"]), strict=True):
            share, bright, faint = (
                np.mean(table["source"] >= 0),
                norm.pdf(mag, 20.5, 1.2),
                norm.pdf(mag, 23.5, 1.2),
            )
            weights *= np.nan_to_num(bright / (share * bright + (1 - share) * faint), nan=1)
        learnt = skyjoin.associate(*tables, prior="mag", find="best", **options).to_pandas()
        by_true_priors = frame.loc[weights.groupby(frame["ID_1"]).idxmax()]
        for place, best in enumerate([learnt, by_true_priors, frame[frame["rank"] == 1]]):
            right[place] += (best["source_1"] == best["source_2"]).sum()
    assert right[0] >= 0.99 * right[1] > right[2] + 30, right


def test_p_any_is_calibrated_with_a_learnt_prior():
    """With a completeness of 1, a counterpart and none are equally likely before the positions are seen."""
    primary, other = mock_surveys.unrelated_fields(np.random.default_rng(0), 4000, (90_000,), 0.6, 0.5)
    result = skyjoin.associate(
        primary, other, radius=10, err="a:arcsec", prior="mag", completeness=1, find="best"
    )
    p_any, is_real = np.array(result["p_any"]), np.isin(primary["source"], other["source"])
    bins = np.minimum(p_any * 5, 4).astype(int)
    assert np.abs(np.bincount(bins, p_any - is_real)).sum() / len(bins) < 0.025


@pytest.mark.slow
def test_priors_from_a_sample_of_the_rows_do_not_depend_on_the_tiles(cli, monkeypatch):
    command = (*SAMPLE, "--prior", "mag", "--ordered")
    from_all = cli(*command).rows
    monkeypatch.setattr(lessons, "MOST_CANDIDATES", 250)
    assert cli(*command).rows == cli(*command, "--tile-rows", 300).rows != from_all


def plain_probabilities(tables, errors_arcsec, radius, area_deg2, completeness):
    """{members: (p_any, p_i)}, for three catalogs."""
    apart = {
        pair: brute_force.separations_arcsec(*(tables[n] for n in pair)) for pair in [(0, 1), (0, 2), (1, 2)]
    }
    rows = [np.isfinite(np.array(table["ra"])).sum() for table in tables]
    sky = [(count + 1) * 4 * np.pi / np.radians(1) ** 2 / area_deg2 for count in rows]

    def bayes(members):
        u = {side: np.radians(errors_arcsec[side] / 3600) ** -2 for side in members}
        misfit = sum(
            u[a] * u[b] * np.radians(apart[a, b][members[a], members[b]] / 3600) ** 2
            for a, b in itertools.combinations(members, 2)
        )
        total = sum(u.values())
        return 2 ** (len(u) - 1) * np.prod([*u.values()]) / total * np.exp(-misfit / 2 / total)

    found = {}
    for i in range(len(tables[0])):
        near = [[None, *np.flatnonzero(apart[0, side][i] <= radius).tolist()] for side in (1, 2)]
        choices = [
            (j, k) for j, k in itertools.product(*near) if None in (j, k) or apart[1, 2][j, k] <= radius
        ]
        weights = []
        for choice in choices:
            others = {side: row for side, row in enumerate(choice, 1) if row is not None}
            weights.append(bayes({0: i} | others) * np.prod([completeness / sky[side] for side in others]))
        together = [bayes({1: j, 2: k}) for j, k in choices if None not in (j, k)]
        weights[0] *= max([1, *np.multiply(together, rows[1] / (rows[1] + 1) / sky[2])])
        for place, choice in enumerate(choices):
            found[i, *choice] = sum(weights[1:]) / sum(weights), place and weights[place] / sum(weights[1:])
    return found


def test_every_tiling_gives_the_formulas_at_the_poles_and_across_ra_0(rng, tuning):
    tables = [awkward_tables.catalog(rng, rows, 3) for rows in (40, 70, 50)]
    expected = plain_probabilities(tables, (1.5, 0.5, 0.8), 4, 1e-4, 0.9)
    result = skyjoin.associate(
        *tables, radius=4, err1=1.5, err2=0.5, err3=0.8, area=1e-4, **tuning
    ).to_pylist()
    found = {(row["n_1"], row["n_2"], row["n_3"]): (row["p_any"], row["p_i"]) for row in result}
    assert len(result) == len(expected) > 200 and found.keys() == expected.keys()
    assert np.array([found[key] for key in expected]) == pytest.approx(
        np.array([*expected.values()]), abs=1e-7
    )
    for _, own in itertools.groupby(result, lambda row: row["n_1"]):
        ranks, p_i, partners = zip(
            *((row["rank"], row["p_i"], (row["n_2"], row["n_3"])) for row in own), strict=True
        )
        assert ranks == tuple(range(1, len(ranks) + 1)) and partners[-1] == (None, None)
        assert p_i == tuple(sorted(p_i, reverse=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    "how", [("--tile-rows", 300), pytest.param(("-r", "inline"), marks=pytest.mark.slow)]
)
def test_local_densities_priors_and_the_control_do_not_depend_on_how_it_runs(cli, how):
    command = (*SAMPLE, "--prior", "mag", "--control", "1arcmin", "--ordered")
    plain, other = cli(*command), cli(*command, *how)
    assert plain.rows == other.rows and len(plain.rows) > 1000
    assert plain.err.splitlines()[-6:] == other.err.splitlines()[-6:]


def test_stored_tables_and_six_catalogs(tmp_path):
    db, options = Database(tmp_path), {"radius": 9, "err": "err:arcsec", "where6": "mag < 20"}
    db.run("import", "optical", OPTICAL, "--tile-rows", 500)
    result = skyjoin.associate(XRAY, "db:optical", *[INFRARED] * 4, db=db.root, **options)
    assert result.equals(skyjoin.associate(XRAY, OPTICAL, *[INFRARED] * 4, **options))
    frame = result.to_pandas()
    assert frame["mag_6"].max() < 20 < frame["mag_5"].max()
    assert set(frame.groupby("id_1")["p_i"].sum().round(9)) == {0, 1}


def test_best_and_the_least_probability_choose_among_all_the_candidates(cli):
    rows = cli(*SAMPLE, "--ordered").rows
    best = cli(*SAMPLE, "--ordered", "--find", "best").rows
    assert best == [row for row in rows if row["rank"] == "1"] and len(best) == 300
    assert cli(*SAMPLE, "--ordered", "--min-probability", 0.2).rows == [
        row for row in rows if float(row["p_i"]) >= 0.2
    ]


def test_the_control_s_cuts_are_those_of_a_shifted_primary(rng, tmp_path):
    primary, other = mock_surveys.catalogs(rng, 1000, [5000])
    options = {"radius": 11, "err": "a:arcsec", "find": "best"}
    result = skyjoin.associate(primary, other, control="40arcsec", plot=tmp_path / "cuts.png", **options)
    primary["DEC"] += 40 / 3600
    real, false = np.array(result["p_any"]), np.array(skyjoin.associate(primary, other, **options)["p_any"])
    pattern = r"false-positive rate (\d+)%: p_any > (\S+) keeps (\d+) rows, and (\d+)"
    cuts = np.array(re.findall(pattern, result.schema.metadata[b"summary"].decode()), float)
    assert cuts[:, 0].tolist() == [1, 5, 10] and (tmp_path / "cuts.png").stat().st_size > 10_000
    for percent, cut, kept, kept_false in cuts:
        assert (kept, kept_false) == ((real > cut).sum(), (false > cut).sum())
        assert kept_false <= 10 * percent < (false > cut - 1e-4).sum()


@pytest.mark.parametrize(
    ("completeness", "control"), [(0.15, "40arcsec"), (0.7, "40arcsec"), (0.3, "20arcmin")]
)
def test_the_false_share_of_the_kept_rows_is_as_said(monkeypatch, completeness, control):
    """The widest shift takes a third of the control off the survey."""
    monkeypatch.setattr(mock_surveys, "WIDTH_DEG", 1.0)
    primary, other = mock_surveys.catalogs(np.random.default_rng(2), 8000, [6000], completeness)
    options = {"radius": 12, "err": "a:arcsec", "find": "best"}
    result = skyjoin.associate(primary, other, control=control, **options)
    p_any, is_lone = np.array(result["p_any"]), ~np.isin(primary["source"], other["source"])
    pattern = r"(\d+)% of the kept rows false: p_any > (\S+) keeps ([\d,]+) rows"
    cuts = re.findall(pattern, result.schema.metadata[b"summary"].decode())
    assert cuts
    for percent, cut, kept in cuts:
        is_kept = p_any > float(cut)
        assert is_kept.sum() == int(kept.replace(",", ""))
        assert is_lone[is_kept].mean() == pytest.approx(int(percent) / 100, rel=0.25)


def test_local_densities_are_better_calibrated_than_one_area(monkeypatch):
    """With a completeness of 1, a counterpart and none are equally likely before the positions are seen."""
    monkeypatch.setattr(mock_surveys, "WIDTH_DEG", 1.0)
    primary, other = mock_surveys.catalogs(np.random.default_rng(1), 6000, [100_000], 0.5, contrast=10)
    is_real, gaps = np.isin(primary["source"], other["source"]), []
    is_east = np.array(primary["RA"] + 180) % 360 > 180.01
    for area in (None, 1.0):
        other.meta.clear()
        options = {"radius": 12, "err": "a:arcsec", "find": "best", "completeness": 1, "area": area}
        p_any = np.array(skyjoin.associate(primary, other, **options)["p_any"])
        bins = np.minimum(p_any * 5, 4).astype(int) + 5 * is_east
        gaps.append(np.abs(np.bincount(bins, p_any - is_real)).sum() / len(bins))
    assert gaps[0] < 0.03 and gaps[0] < gaps[1] / 3, gaps


def test_the_density_at_a_survey_s_edge_is_that_within_it(rng):
    ra, dec = rng.uniform(10, 10.5, (2, 20_000))
    pixels = finest_pixels(ra, dec)
    _, starts, found = densities.local(Histogram.of(pixels, 1 << 20, 26))
    ratios = (
        found[np.searchsorted(starts, pixels, "right") - 1] * np.radians(0.5) ** 2 * np.cos(0.179) / 20_000
    )
    at_edge = np.maximum(abs(ra - 10.25), abs(dec - 10.25)) > 0.245
    assert np.mean(ratios) == pytest.approx(1, abs=0.04) and np.mean(ratios[at_edge]) > 0.75


@pytest.mark.parametrize("sizes", [(0, 5), (5, 0)])
def test_empty_catalogs(rng, sizes):
    result = skyjoin.associate(*(awkward_tables.catalog(rng, rows, 1) for rows in sizes), radius=1, err=1)
    assert result["p_any"].to_pylist() == [0] * sizes[0] and result["n_2"].null_count == sizes[0]


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_a_crowded_row_is_named(cli, runner):
    primary, pile = (
        cli.table("a.tsv", "ra dec", [(1, 1), (5, 5)]),
        cli.table("b.tsv", "ra dec", [(5, 5)] * 500),
    )
    done = cli("associate", primary, pile, pile, "--radius", 1, "--err", 1, "-r", runner, "-o", "out.tsv")
    done.fails(1, "a.tsv", "line 3", "200,000 candidates", "--radius")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"err2": None}, "needs position errors above zero. Give err2="),
        ({"err2": 0}, "above zero"),
        ({"err2": "-1arcsec"}, "not negative"),
        ({"err2": "negative:arcsec"}, "is a negative error"),
        ({"err2": "blank:arcsec"}, "is missing or zero"),
        ({"err3": 1}, "err3= is for a catalog that is not there"),
        ({"completeness": 1.5}, "at most 1"),
        ({"completeness": -0.1}, "above 0"),
        ({"completeness": [0.5, 0.5]}, "one for each catalog after the first"),
        ({"prior2": "dec"}, "at least 30 secure matches"),
        ({"prior1": "dec"}, "prior2="),
        ({"control": 1}, "larger than radius="),
        ({"radius": None}, "Give radius="),
        ({"area": 0}, "square degrees"),
        ({"find": "nearest"}, "all, best"),
    ],
)
def test_mistakes_are_named(options, message):
    table = pa.table({"ra": [1.0], "dec": [1.0], "negative": [-1.0], "blank": [np.nan]})
    with pytest.raises(skyjoin.SkyjoinError, match=message):
        skyjoin.associate(table, table[:], **{"radius": 5, "err1": 1, "err2": 1} | options)
