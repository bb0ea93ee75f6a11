"""A small table against a large one that stays where it lies, beside LSDB and SedonaDB.

nginx serves the large table, through a relay that delays each request.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from benchmarks.comparisons import HERE, Command, Comparison
from benchmarks.inputs import SKYJOIN, Inputs
from benchmarks.measuring import measure
from minicluster.relay import Relay, relaying
from tests.support import nginx
from tiler import healpix, key

_DELAY_S = 0.02
_ROWS, _TARGETS = 20_000_000, 1000
_LEAF_ORDER = 3
_LEAVES, _KEYS_IN_LEAF = 12 * 4**_LEAF_ORDER, 4 ** (healpix.FINEST_ORDER - _LEAF_ORDER)
_MAGNITUDES = [f"mag_{number}" for number in range(8)]
_COLUMNS_WANTED = ["id", "ra", "dec", "mag_3"]
_FIELD_DEG, _FIELD_RADIUS_DEG = (150.0, 2.2), 2.0
_GROUP_ROWS = 100_000
_BLOCK_DEG, _BUILDING_DEG = 0.1, 1e-4
_SQUARE = np.dtype([("head", "u1", 13), ("vertices", "<f8", (5, 2))])


def all_of(inputs: Inputs) -> Iterator[Comparison]:
    parquet = {"suffixes": (".parquet", ".parquet")}
    yield Comparison("hats-field", "LSDB", 3, partial(_beside_lsdb, inputs, "field"), **parquet)
    yield Comparison("hats-sky", "LSDB", 1, partial(_beside_lsdb, inputs, "sky"), is_slow=True, **parquet)
    yield Comparison("covering", "SedonaDB", 1, partial(_beside_sedonadb, inputs, False), **parquet)
    yield Comparison("covering-web", "SedonaDB", 1, partial(_beside_sedonadb, inputs, True), **parquet)


def report_bytes(inputs: Inputs) -> None:
    """What the two matches against the catalog fetch of it."""
    folder = _survey(inputs)
    leaves = list(folder.rglob("Npix=*"))
    total_bytes, relay = sum(leaf.stat().st_size for leaf in leaves), _served(folder)
    wanted_share = sum(map(_bytes_of_wanted_columns, leaves)) / total_bytes
    goals = {"field": "under 2%", "sky": f"the columns asked for, which in all leaves are {wanted_share:.1%}"}
    for targets, goal in goals.items():
        relay.seen.clear()
        with tempfile.TemporaryDirectory() as scratch:
            measure([*_beside_lsdb(inputs, targets)[0], Path(scratch, "out.parquet")])
        share = sum(exchange.answer_bytes for exchange in relay.seen) / total_bytes
        click.echo(f"\nhats-{targets} fetches {share:.2%} in {len(relay.seen):,} requests. Goal: {goal}.")


def _bytes_of_wanted_columns(leaf: Path) -> int:
    group = pq.read_metadata(leaf).row_group(0)
    chunks = map(group.column, range(group.num_columns))
    return sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in _COLUMNS_WANTED)


@cache
def _served(folder: Path) -> Relay:
    """The servers last until the command ends."""
    command = click.get_current_context()
    server = command.with_resource(nginx.serving(folder.absolute()))
    return command.with_resource(relaying(server.port, _DELAY_S))


def _beside_lsdb(inputs: Inputs, targets: str) -> tuple[Command, Command]:
    folder = _survey(inputs)
    sides = [folder / f"{targets}.parquet", f"{_served(folder).url}/catalog"]
    ours = [SKYJOIN, "xmatch", *sides, "--radius", "1arcsec", "--find", "nearest", "-q"]
    columns = "all"
    if targets == "sky":
        columns = ",".join(_COLUMNS_WANTED)
        written = ["id_1", "ra_1", "dec_1", *(f"{name}_2" for name in _COLUMNS_WANTED), "sep_arcsec"]
        ours += ["--columns", ",".join(written)]
    return [*ours, "-o"], [sys.executable, HERE / "in_place_peers.py", "lsdb", *sides, columns]


def _beside_sedonadb(inputs: Inputs, is_served: bool) -> tuple[Command, Command]:
    folder = inputs.made(f"buildings-{inputs.scale:g}", partial(_write_buildings, int(_ROWS * inputs.scale)))
    large = f"{_served(folder).url}/buildings.parquet" if is_served else str(folder / "buildings.parquet")
    columns = "id_1,height_1,geometry_1"
    ours = [SKYJOIN, "join", large, folder / "district.parquet", "--columns", columns, "-q", "-o"]
    return ours, [sys.executable, HERE / "in_place_peers.py", "sedonadb", large, folder / "district.wkt"]


def _survey(inputs: Inputs) -> Path:
    return inputs.made(f"survey-{inputs.scale:g}", partial(_write_survey, int(_ROWS * inputs.scale)))


def _write_survey(rows: int, folder: Path) -> None:
    """A HATS catalog of even density, and two lists of its own stars: in one field, and all over the sky."""
    random, leaf_rows, catalog = np.random.default_rng(0), rows // _LEAVES, folder / "catalog"
    (catalog / f"dataset/Norder={_LEAF_ORDER}/Dir=0").mkdir(parents=True)
    sky_counts = random.multinomial(_TARGETS, np.full(_LEAVES, 1 / _LEAVES))
    in_field, on_sky = [], []
    for pixel in range(_LEAVES):
        keys = pixel * _KEYS_IN_LEAF + np.sort(random.integers(_KEYS_IN_LEAF, size=leaf_rows))
        ra, dec = key.centres(keys, healpix.FINEST_ORDER)
        columns = {"_healpix_29": keys, "id": pixel * leaf_rows + np.arange(leaf_rows), "ra": ra, "dec": dec}
        leaf = pa.table(columns | {name: random.uniform(10, 22, leaf_rows) for name in _MAGNITUDES})
        path = catalog / f"dataset/Norder={_LEAF_ORDER}/Dir=0/Npix={pixel}.parquet"
        pq.write_table(leaf, path, use_dictionary=False)
        stars = leaf.select(["id", "ra", "dec"])
        in_field.append(stars.filter(np.hypot(ra - _FIELD_DEG[0], dec - _FIELD_DEG[1]) < _FIELD_RADIUS_DEG))
        on_sky.append(stars.take(random.integers(leaf_rows, size=sky_counts[pixel])))
    field = pa.concat_tables(in_field)
    pq.write_table(field.take(random.permutation(len(field))[:_TARGETS]), folder / "field.parquet")
    pq.write_table(pa.concat_tables(on_sky), folder / "sky.parquet")
    pq.write_metadata(leaf.schema, catalog / "dataset/_common_metadata")
    pixels = "".join(f"{_LEAF_ORDER},{pixel}\n" for pixel in range(_LEAVES))
    (catalog / "partition_info.csv").write_text(f"Norder,Npix\n{pixels}")
    properties = {
        "obs_collection": "survey",
        "dataproduct_type": "object",
        "hats_nrows": leaf_rows * _LEAVES,
        "hats_col_ra": "ra",
        "hats_col_dec": "dec",
        "hats_col_healpix": "_healpix_29",
        "hats_col_healpix_order": 29,
        "hats_order": _LEAF_ORDER,
    }
    for name in ("properties", "hats.properties"):
        (catalog / name).write_text("".join(f"{item}={value}\n" for item, value in properties.items()))


def _write_buildings(rows: int, folder: Path) -> None:
    """Small squares, with one row group for each block of a grid, and a district where four blocks meet."""
    random, groups = np.random.default_rng(0), max(rows // _GROUP_ROWS, 4)
    blocks_across = int(np.sqrt(groups))
    first = _buildings(random, 0, blocks_across)
    with pq.ParquetWriter(folder / "buildings.parquet", first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for number in range(1, groups):
            writer.write_table(_buildings(random, number, blocks_across))
    middle_deg = blocks_across // 2 * _BLOCK_DEG
    district = shapely.Point(middle_deg, middle_deg).buffer(_BLOCK_DEG / 10)
    table = pa.table({"name": ["district"], "geometry": [district.wkb]}, metadata=_geo_metadata({}))
    pq.write_table(table, folder / "district.parquet")
    (folder / "district.wkt").write_text(district.wkt)


def _buildings(random: np.random.Generator, block: int, blocks_across: int) -> pa.Table:
    corners = (np.array(divmod(block, blocks_across)) + random.random((_GROUP_ROWS, 2))) * _BLOCK_DEG
    outline = shapely.box(0, 0, _BUILDING_DEG, _BUILDING_DEG)
    squares = np.frombuffer(shapely.to_wkb(outline, byte_order=1), _SQUARE).repeat(_GROUP_ROWS)
    squares["vertices"] += corners[:, None]
    wkb = pa.Array.from_buffers(pa.binary(_SQUARE.itemsize), _GROUP_ROWS, [None, pa.py_buffer(squares)])
    names = "xmin", "ymin", "xmax", "ymax"
    columns = {
        "id": block * _GROUP_ROWS + np.arange(_GROUP_ROWS),
        "height": random.uniform(3, 30, _GROUP_ROWS).astype(np.float32),
        "geometry": wkb.cast(pa.binary()),
        "bbox": pa.StructArray.from_arrays([*corners.T, *(corners.T + _BUILDING_DEG)], names),
    }
    covering = {"covering": {"bbox": {name: ["bbox", name] for name in names}}}
    return pa.table(columns, metadata=_geo_metadata(covering))


def _geo_metadata(more: dict[str, object]) -> dict[str, str]:
    column = {"encoding": "WKB", "geometry_types": ["Polygon"], **more}
    return {
        "geo": json.dumps({"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}})
    }
