"""Area weights by tobler and a dissolve by GeoPandas, from GeoParquet to Parquet.

python overlay_peers.py area_weights ZONES TRACTS OUT
python overlay_peers.py dissolve TRACTS OUT
"""

import sys

import geopandas


def area_weights(zones_path, tracts_path, out):
    from tobler.area_weighted import area_interpolate

    zones, tracts = geopandas.read_parquet(zones_path), geopandas.read_parquet(tracts_path)
    shared = area_interpolate(tracts, zones, extensive_variables=["pop"], allocate_total=False)
    zones[["id"]].assign(pop=shared["pop"]).to_parquet(out)


def dissolve(tracts_path, out):
    geopandas.read_parquet(tracts_path, columns=["county", "geometry"]).dissolve("county").to_parquet(out)


if __name__ == "__main__":
    {"area_weights": area_weights, "dissolve": dissolve}[sys.argv[1]](*sys.argv[2:])
