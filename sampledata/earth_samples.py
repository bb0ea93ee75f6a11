"""The files of docs/recipes-earth.md: an imaginary town, and three slides. `generate.py` writes them."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely

# The town is drawn in metres from its south-west corner, which is at this place in UTM zone 33N.
TOWN_CRS, TOWN_CORNER_M, TOWN_WIDTH_M = "EPSG:32633", (400_000, 5_800_000), 6000
TOWN = shapely.box(0, 0, TOWN_WIDTH_M, TOWN_WIDTH_M)
ROAD_NAMES = ["Mill Lane", "High Street", "Park Road", "Station Road", "Canal Way", "Ring Road"]


def write_town(folder: Path, random: np.random.RandomState) -> None:
    folder.mkdir(exist_ok=True)
    roads = winding_roads(random)
    centres = np.array([[3200, 4900], [5000, 2800], [2700, 1000], [900, 3300]])
    districts = _layer(_cells_around(centres), district=["North", "East", "South", "West"])
    # A GeoPackage that is already there would keep its old pages.
    (folder / "districts.gpkg").unlink(missing_ok=True)
    districts.to_file(folder / "districts.gpkg")
    census_tracts(random).to_crs(4326).to_parquet(folder / "tracts.geoparquet")
    lakes = shapely.buffer(shapely.points([[1900, 2100], [4300, 1500]]), [700, 450], quad_segs=6)
    for name, layer in {
        "roads": _layer(roads, road=ROAD_NAMES),
        "lakes": _layer(lakes, lake=["Great Lake", "Mill Pond"]),
    }.items():
        layer.to_crs(4326).to_file(folder / f"{name}.geojson", COORDINATE_PRECISION=6)
    timetable, pings = bus_runs(random, roads[1])
    for name, points in {"crashes": crashes(random, roads), "timetable": timetable, "pings": pings}.items():
        _with_lon_and_lat(points).to_csv(folder / f"{name}.csv", index=False, date_format="%Y-%m-%dT%H:%M:%S")


def winding_roads(random: np.random.RandomState) -> np.ndarray:
    """Three roads from west to east, and three from south to north."""
    along = np.tile(np.linspace(0, TOWN_WIDTH_M, 9), (3, 1))
    across = np.array([[1000], [3200], [5000]]) + random.normal(0, 120, (2, *along.shape))
    return np.concatenate([shapely.linestrings(along, across[0]), shapely.linestrings(across[1], along)])


def census_tracts(random: np.random.RandomState, count: int = 30) -> geopandas.GeoDataFrame:
    centres = random.uniform(0, TOWN_WIDTH_M, (count, 2))
    return _layer(
        _cells_around(centres),
        tract=np.char.mod("t%02d", np.arange(1, count + 1)),
        borough=np.where(centres[:, 1] > TOWN_WIDTH_M / 2, "Upper Town", "Lower Town"),
        population=random.randint(800, 4000, count),
    )


def crashes(random: np.random.RandomState, roads: np.ndarray, count: int = 400) -> geopandas.GeoDataFrame:
    """Points some tens of metres from the roads, in one year."""
    shares = random.uniform(0.02, 0.98, count)
    on_road = shapely.line_interpolate_point(random.choice(roads, count), shares, normalized=True)
    return _layer(
        shapely.points(shapely.get_coordinates(on_road) + random.normal(0, 20, (count, 2))),
        crash=np.arange(1, count + 1),
        time=pd.Timestamp("2024-01-01")
        + pd.to_timedelta(np.sort(random.randint(0, 365 * 1440, count)), "min"),
        injured=random.poisson(0.6, count),
    )


def bus_runs(
    random: np.random.RandomState, road: shapely.LineString
) -> tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame]:
    """A timetable, and GPS pings every 20 s, of two routes that share a road and its four stops."""
    timetables, pings = [], []
    stops_m, speed_m_per_s = np.array([600, 2100, 3600, 5100]), 5
    for bus, (route, start) in enumerate([("M1", "08:00"), ("M2", "08:02"), ("M1", "08:30")], start=101):
        planned_start = pd.Timestamp(f"2024-05-06 {start}")
        timetables.append(
            _layer(
                shapely.line_interpolate_point(road, stops_m),
                route=route,
                stop=["Harbour", "Market", "Museum", "Zoo"],
                time=planned_start + pd.to_timedelta(stops_m // speed_m_per_s, "s"),
            )
        )
        travelled_m = np.arange(0, 5500, 20 * speed_m_per_s)
        delay_s = random.randint(0, 120) + np.cumsum(random.randint(0, 5, len(travelled_m)))
        places = shapely.get_coordinates(shapely.line_interpolate_point(road, travelled_m))
        pings.append(
            _layer(
                shapely.points(places + random.normal(0, 8, places.shape)),
                bus=bus,
                route=route,
                time=planned_start + pd.to_timedelta(travelled_m // speed_m_per_s + delay_s, "s"),
            )
        )
    return pd.concat(timetables), pd.concat(pings)


def write_slides(folder: Path, random: np.random.RandomState, count: int = 180) -> None:
    """Two outlines of the nuclei of three slides, in pixels. The model does worse on each later slide."""
    folder.mkdir(exist_ok=True)
    slide = np.arange(count) * 3 // count + 1
    centres = random.uniform(20, 492, (count, 2))
    radii = random.uniform(7, 12, count)
    model_centres = centres + random.normal(0, slide[:, None], centres.shape)
    for name, places in {"truth": centres, "model": model_centres}.items():
        outlines = shapely.buffer(
            shapely.points(places), radii * random.uniform(0.9, 1.1, count), quad_segs=2
        )
        nuclei = geopandas.GeoDataFrame(
            {"slide": np.char.mod("slide%d", slide), "nucleus": np.arange(1, count + 1)},
            geometry=shapely.set_precision(outlines, 0.5),
        )
        # Each side lacks a few nuclei that the other has.
        nuclei[random.uniform(size=count) < 0.95].to_parquet(folder / f"{name}.geoparquet", index=False)


def _cells_around(centres: np.ndarray) -> np.ndarray:
    """The part of the town that is nearest to each centre."""
    cells = shapely.voronoi_polygons(shapely.multipoints(centres), extend_to=TOWN, ordered=True)
    return shapely.set_precision(shapely.intersection(shapely.get_parts(cells), TOWN), 1)


def _layer(shapes_m: np.ndarray, **columns: object) -> geopandas.GeoDataFrame:
    shapes = geopandas.GeoSeries(shapes_m, crs=TOWN_CRS).translate(*TOWN_CORNER_M)
    return geopandas.GeoDataFrame(columns, geometry=shapes, index=shapes.index)


def _with_lon_and_lat(points: geopandas.GeoDataFrame) -> pd.DataFrame:
    degrees = points.geometry.to_crs(4326)
    return points.drop(columns="geometry").assign(lon=degrees.x.round(6), lat=degrees.y.round(6))
