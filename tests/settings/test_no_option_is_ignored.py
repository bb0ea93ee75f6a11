"""Every option, in every way of running each of its commands, is applied or refused.

A run with the option must fail, or give something else than the run without it. A new option needs a value
in `PROBES`.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import skyjoin
from skyjoin.settings import flag_of, numbered_forms, scopes, unnumbered_options_of

STARS = """id;ra;dec;pmra;pmdec;ref_epoch;key
1;150,0000;30,0;900;0;2016;7
2;150,0002;30,0;0;0;2000;7
3;150,0005;30,0;0;0;2000;8
4;151,0000;31,0;0;0;2000;9
"""
OTHERS = """id;ra;dec;epoch;key
1;150,0001;30,0;2000;7
2;150,0003;30,0;2000;8
3;152,0000;30,0;2000;5
"""
PLACES = """id;lon;lat
1;10,0;60,0
2;10,9;60,0
3;10,5;60,9
"""
# The second ring crosses itself. The third row is inside the first only if edges are great circles.
ZONES = """id\tgeometry
1\tSRID=4326;POLYGON ((0 50, 40 50, 40 60, 0 60, 0 50))
2\tSRID=4326;POLYGON ((0 50, 2 52, 2 50, 0 52, 0 50))
3\tSRID=4326;POINT (20 61)
"""
CHANGE_THE_DATABASE = ("import", "link", "objects", "drop")
GRID = "--extent 9,59,12,62 --size 3,3 -o map.npy"
# A comma in a position is always a decimal mark, so only a filter shows what --decimal does.
FILTER, FILTERS = "--where 'ra + 1 > 0'", "--where1 'ra + 1 > 0' --where2 'ra + 1 > 0'"
RUNS = {
    "xmatch": f"xmatch stars.csv others.csv --radius 1 {FILTERS}",
    "xmatch of typed files": "xmatch stars.parquet others.parquet --radius 1",
    "xmatch of stored tables": "xmatch db:stars db:others --radius 1",
    "xmatch of unmatched rows": f"xmatch stars.csv others.csv --radius 1 --how left-only {FILTERS}",
    "xmatch of shapes": "xmatch zones.tsv zones.tsv --predicate intersects",
    "join": "join zones.tsv zones.tsv",
    "join of points": "join places.csv places.csv --distance 80km",
    "join of unmatched rows": "join places.csv zones.tsv --how right-only",
    "associate": f"associate stars.csv others.csv --radius 3 --err 1arcsec {FILTERS}",
    "select": f"select stars.csv {FILTER}",
    "select of shapes": "select zones.tsv -o out.geoparquet",
    "select of a stored table": "select db:stars",
    "group on the sky": f"group stars.csv --radius 1 {FILTER}",
    "group on the plane": "group zones.tsv --distance 1km",
    "density": f"density places.csv --radius 80km {GRID}",
    "info": "info stars.csv",
    "import": "import new stars.csv",
    "import of a typed file": "import new stars.parquet",
    "import with no position": "import new stars.csv --no-position",
    "link by position": "link stars others --radius 1",
    "link by key": "link stars others --on key",
    "objects": "objects new stars --radius 1",
    "footprint": "footprint stars",
    "query": "query 'id FROM stars'",
    "query into a table": "query 'id, ra, dec FROM stars INTO new'",
    "tables": "tables",
    "drop": "drop others",
}

# Most values cannot be applied without an error, which is quick. A flag has None.
_NAME_COLUMNS = (
    "ra dec lon lat position geom x y err pmra pmdec epoch semiaxes prior time on columns group_by order_by"
)
PROBES = {
    **dict.fromkeys(_NAME_COLUMNS.split(), "absent"),
    **dict.fromkeys(["where", *(f"where{digit}" for digit in range(1, 10))], "absent > 1"),
    **dict.fromkeys(
        ["radius", "predicate", "control", "margin", "shift", "ra_unit", "crs", "to_crs"], "nonsense"
    ),
    **dict.fromkeys(["encoding", "input_format", "table", "format", "runner", "master"], "nonsense"),
    **dict.fromkeys(["output", "rejects", "plot", "work_dir", "db"], "stars.csv/in-a-file.png"),
    **dict.fromkeys(["no_motion", "no_position", "planar", "header", "make_valid", "append", "replace"]),
    **dict.fromkeys(["comments", "no_sign_request", "request_payer"]),
    "match_if": "absent > 1",
    "z": "absent",
    "redshift": "absent",
    "cosmology": "nonsense",
    "err_ellipse": "absent,absent,absent",
    "err_radec": "absent,absent",
    "aggregate": "sum(absent) as total",
    "distance": "200km",
    "find": {"associate": "best", "link": "one-to-one", None: "nearest"},
    "how": {"join": "left-only", None: "right-only"},
    "neighbors": "2",
    "ties": "all",
    "by": "dice",
    "sigma": "2",
    "completeness": "0.1",
    "min_probability": "0.9",
    "area": "0.001",
    "keep": "first",
    "extent": "0,0,1,1",
    "size": "2,2",
    "resolution": "1",
    "suffixes": "_a,_b",
    "measures": "jaccard",
    "limit": "0",
    "in_": "cone(0, -80, 1)",
    "credible": "0.9",
    "edges": "spherical",
    "frame": "galactic",
    "delimiter": "|",
    "decimal": ".",
    "null": "1,+2,+3,+4,+30,+60",
    "memory": "1kB",
    "tile_rows": "1",
}
NOT_SEEN_IN_SMALL_RUNS = {"workers", "index", "ordered"}
"""Their effects need several tasks, and the tests of the runners, the indexes and the order hold them."""
ALREADY_SO = {
    # These shapes have no numbers beside them and do not move, and one frame for both sides keeps the pairs.
    "xmatch of shapes": "decimal decimal2 frame no_motion",
    "select of shapes": "decimal",
    "group on the plane": "decimal",
    # No shape is near the antimeridian, where alone --planar changes a predicate.
    "join": "decimal decimal2 planar",
    # And no place is so near a zone that the probe's distance reaches it.
    "join of unmatched rows": "decimal2 distance planar",
    # Points are never invalid.
    "join of points": "make_valid",
    "group on the sky": "make_valid",
    # The table does not exist yet. With no position, --tile-rows sizes files that no summary counts.
    "import": "append replace",
    "import of a typed file": "append replace",
    "import with no position": "append no_position replace tile_rows",
    "objects": "replace",
    "query into a table": "append replace",
}
"""In these runs an option is applied, and the result is rightly the same."""


def content_of(name):
    """A typed file records its command, which would make every option seem to be applied."""
    if not name.endswith("parquet"):
        return Path(name).read_bytes()
    metadata = pq.read_metadata(name).metadata
    return pq.read_table(name).to_pylist(), metadata.get(b"geo")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    (folder / "places.csv").write_text(PLACES)
    (folder / "zones.tsv").write_text(ZONES)
    for name, text in (("stars", STARS), ("others", OTHERS)):
        (folder / f"{name}.csv").write_text(text)
        skyjoin.select(folder / f"{name}.csv", output=folder / f"{name}.parquet")
        skyjoin.DB(folder / "sky").import_table(name, folder / f"{name}.csv")
    return folder


def arguments_for(command, name, form):
    """The command line's words for an option, or for one of its numbered forms."""
    value = PROBES[name]
    if isinstance(value, dict):
        value = value.get(command, value[None])
    if value is not None:
        return [flag_of(form), value]
    is_off_by_default = unnumbered_options_of(command)[name].default is False
    return [flag_of(form) if is_off_by_default else flag_of(f"no_{form}")]


def test_every_command_and_option_is_tried():
    assert {run.split()[0] for run in RUNS.values()} == set(scopes.EVERY_COMMAND)
    declared = {name for command in scopes.EVERY_COMMAND for name in unnumbered_options_of(command)}
    assert declared == PROBES.keys() | NOT_SEEN_IN_SMALL_RUNS


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.slow
def test_each_option_is_applied_or_refused(run, cli, samples, monkeypatch):
    monkeypatch.setenv("SKYJOIN_DB", "sky")
    words = shlex.split(RUNS[run])
    command = words[0]

    def restore_files():
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(samples, Path(), symlinks=True, dirs_exist_ok=True)

    def outcome(*option):
        done = cli(*words, *option)
        if done.code:
            assert "Traceback" not in done.err, done.err
            return None
        written = {
            name: content_of(name)
            for name in {*os.listdir()} - {*os.listdir(samples)}
            if os.path.isfile(name)
        }
        if command == "import":
            written["new"] = cli("select", "db:new").out
        if written or command in CHANGE_THE_DATABASE or "INTO" in RUNS[run]:
            restore_files()
        return done.out, re.sub(r"[\d.]+ s\b", "", done.err), written

    restore_files()
    plain = outcome()
    assert plain is not None
    assert outcome() == plain
    ignored, names = set(), unnumbered_options_of(command).keys() & PROBES.keys()
    if re.search(r"\.[ct]sv", RUNS[run]):
        # It settles a doubt that would fail the plain run. The tests of text hold what it does there.
        names.remove("comments")
    if command in scopes.OPERATIONS + scopes.INFO and "db:" not in RUNS[run]:
        # Like SKYJOIN_DB, it only says where any db:NAME is, so a program may pass it with every input.
        names.remove("db")
    for name in names:
        # The second input's forms stand for the first's, and the third has no input in these runs.
        for form in (name, *numbered_forms(command, name)[1:3]):
            arguments = arguments_for(command, name, form)
            if name == "tile_rows" and command in scopes.TILED:
                is_same = outcome("--explain", *arguments) == outcome("--explain")
            else:
                is_same = outcome(*arguments) == plain
            if is_same:
                ignored.add(form)
    assert " ".join(sorted(ignored)) == ALREADY_SO.get(run, "")


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("header", True),
        ("delimiter", ";"),
        ("decimal", ","),
        ("encoding", "latin-1"),
        ("input_format", "csv"),
    ],
)
@pytest.mark.many_cases
def test_a_reading_option_needs_only_one_input_that_it_fits(option, value, samples):
    text, frame = samples / "stars.csv", skyjoin.select(samples / "others.csv")
    for other, options in ((frame, {}), ("db:others", {"db": samples / "sky"})):
        expected = skyjoin.xmatch(text, other, radius=1, **options)
        assert skyjoin.xmatch(text, other, radius=1, **options, **{option: value}) == expected
        with pytest.raises(skyjoin.UsageError, match=f"{option}2=.* does not apply"):
            skyjoin.xmatch(text, other, radius=1, **options, **{f"{option}2": value})


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("select db:stars --db sky --null 1", "give it to import"),
        ("group zones.tsv --distance 1km --in cone(1,1,1)", "--in is for groups on the sky"),
        ("group stars.csv --radius 1 --crs EPSG:4326", "--crs is for groups on the plane"),
        ("select stars.csv --ra ra --x ra", "Leave out one"),
        ("import new stars.parquet --db sky --no-header", "--no-header does not apply"),
    ],
)
def test_a_refusal_names_the_option_and_the_remedy(arguments, phrase, cli, samples):
    shutil.copytree(samples, Path(), symlinks=True, dirs_exist_ok=True)
    cli(*arguments.split()).fails(2, phrase)
