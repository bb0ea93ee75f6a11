"""Peers for `sky`, each on the format that suits it best.

python catalog_peers.py fits LEFT.fits RIGHT.fits OUT.fits     fitsio and cKDTree: all pairs within 1 arcsec
python catalog_peers.py nearest LEFT.tsv RIGHT.tsv OUT.tsv     pykdtree: the 5 nearest, with sorted points
python catalog_peers.py stilts LEFT.fits RIGHT.fits OUT.fits   STILTS: all pairs within 1 arcsec
python catalog_peers.py acid DB OUT.parquet                    ACID: the nearest, of the tables left and right
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import peers


def fits(left_path, right_path, out):
    import fitsio
    from scipy.spatial import cKDTree

    def index(table):
        ra, dec = np.radians(table["ra"]), np.radians(table["dec"])
        xyz = np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
        return cKDTree(xyz, balanced_tree=False, compact_nodes=False)

    left, right = fitsio.read(left_path), fitsio.read(right_path)
    with ThreadPoolExecutor(2) as pool:
        a, b = pool.map(index, (left, right))
    chord = 2 * np.sin(np.radians(peers.RADIUS_ARCSEC / 3600) / 2)
    pairs = a.sparse_distance_matrix(b, chord, output_type="ndarray")
    columns = {}
    for digit, rows in ((1, left.take(pairs["i"])), (2, right.take(pairs["j"]))):
        columns |= {f"{name}_{digit}": rows[name] for name in rows.dtype.names}
    columns["separation"] = np.degrees(2 * np.arcsin(pairs["v"] / 2)) * 3600
    fitsio.write(out, np.rec.fromarrays(list(columns.values()), names=list(columns)), clobber=True)


def nearest(left_path, right_path, out):
    import pyarrow as pa
    from pykdtree.kdtree import KDTree

    def by_place(path):
        table = peers.read(path)
        xy = np.column_stack([table["ra"], table["dec"]])
        order = np.argsort(((xy[:, 1] + 90) * 4).astype(np.int32) * 2048 + (xy[:, 0] * 4).astype(np.int32))
        return table["id"].to_numpy()[order], xy[order]

    (left_ids, queries), (right_ids, points) = by_place(left_path), by_place(right_path)
    distance, index = KDTree(points).query(queries, 5)
    columns = {"id_1": left_ids.repeat(5), "id_2": right_ids[index.ravel()], "distance": distance.ravel()}
    peers.write(pa.table(columns), out)


def stilts(left_path, right_path, out):
    command = ["stilts", "-Xmx16G", "tskymatch2", f"in1={left_path}", f"in2={right_path}", f"out={out}"]
    command += ["ra1=ra", "dec1=dec", "ra2=ra", "dec2=dec", f"error={peers.RADIUS_ARCSEC}"]
    subprocess.run(
        [*command, "find=all", "join=1and2", "ofmt=fits-basic", "runner=parallel"],
        check=True,
        stderr=subprocess.DEVNULL,
    )


def by_acid(db, out):
    import acid
    import astropy.units as u

    acid.init(db, workers=os.cpu_count())
    left, right = acid.open(f"{db}/left"), acid.open(f"{db}/right")
    left.crossmatch(right, radius=peers.RADIUS_ARCSEC * u.arcsec).execute().export(out)


if __name__ == "__main__":
    {"fits": fits, "nearest": nearest, "stilts": stilts, "acid": by_acid}[sys.argv[1]](*sys.argv[2:])
