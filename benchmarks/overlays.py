"""Measuring and cutting shapes: area weights, a dissolve, and SpatialBench."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from benchmarks import spatialbench
from benchmarks.comparisons import HERE, Command, Comparison
from benchmarks.inputs import SKYJOIN, Inputs

_TRACTS, _ZONES, _COUNTIES = 500_000, 50_000, 1000
_SIDE_M = 500_000
_TO_PARQUET = (".parquet", ".parquet")


def _cells(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Random sites in a square, and their Voronoi cells, which cover it."""
    from scipy.spatial import Voronoi

    sites = rng.uniform(0, _SIDE_M, (count, 2))
    # Four far sites close the cells of all the others.
    far = _SIDE_M * np.array([[-9, -9], [-9, 9], [9, -9], [9, 9]])
    diagram = Voronoi(np.vstack([sites, far]))
    rings = [diagram.regions[region] for region in diagram.point_region[:count]]
    owners = np.repeat(np.arange(count), list(map(len, rings)))
    cells = shapely.polygons(shapely.linearrings(diagram.vertices[np.concatenate(rings)], indices=owners))
    square = shapely.box(0, 0, _SIDE_M, _SIDE_M)
    is_at_rim = ~shapely.contains(square, shapely.envelope(cells))
    cells[is_at_rim] = shapely.intersection(cells[is_at_rim], square)
    return sites, cells


def _write_layers(scale: float, folder: Path) -> None:
    """Tracts with a population and a county, and zones that take no notice of them."""
    import geopandas
    from scipy.spatial import cKDTree

    rng = np.random.default_rng(0)
    sites, tracts = _cells(rng, int(_TRACTS * scale))
    _, counties = cKDTree(rng.uniform(0, _SIDE_M, (max(int(_COUNTIES * scale), 1), 2))).query(sites)
    columns = {"pop": rng.integers(100, 5000, len(tracts)), "county": counties}
    geopandas.GeoDataFrame(columns, geometry=tracts, crs=5070).to_parquet(folder / "tracts.parquet")
    _, zones = _cells(rng, int(_ZONES * scale))
    columns = {"id": np.arange(len(zones))}
    geopandas.GeoDataFrame(columns, geometry=zones, crs=5070).to_parquet(folder / "zones.parquet")


def all_of(inputs: Inputs) -> Iterator[Comparison]:
    def layer(name: str) -> Path:
        return (
            inputs.made(f"tracts-{inputs.scale:g}", partial(_write_layers, inputs.scale)) / f"{name}.parquet"
        )

    def area_weights() -> tuple[Command, Command]:
        layers = layer("zones"), layer("tracts")
        weighted = "sum(pop_2 * overlap / st_area(geometry_2)) as pop"
        options = ["--how", "left", "--measures", "overlap", "--aggregate", weighted, "--columns", "id_1,pop"]
        peer = [sys.executable, HERE / "overlay_peers.py", "area_weights", *layers]
        return [SKYJOIN, "join", *layers, *options, "-q", "-o"], peer

    def dissolve() -> tuple[Command, Command]:
        options = ["--group-by", "county", "--aggregate", "st_union(geometry) as geometry"]
        peer = [sys.executable, HERE / "overlay_peers.py", "dissolve", layer("tracts")]
        return [SKYJOIN, "select", layer("tracts"), *options, "-q", "-o"], peer

    def query(name: str) -> tuple[Command, Command]:
        write = partial(spatialbench.write_inputs, scale=inputs.scale)
        folder = inputs.made(f"spatialbench-{inputs.scale:g}", write)
        peer = [sys.executable, HERE / "spatialbench.py", name, folder]
        return [SKYJOIN, *spatialbench.arguments(name, folder), "-q", "-o"], peer

    yield Comparison("area-weights", "tobler", 3, area_weights, suffixes=_TO_PARQUET)
    yield Comparison("dissolve", "GeoPandas", 1, dissolve, suffixes=_TO_PARQUET)
    for name in spatialbench.SKYJOIN:
        commands = partial(query, name)
        yield Comparison(f"spatialbench-{name}", "sedonadb", 1, commands, suffixes=_TO_PARQUET, is_slow=True)
