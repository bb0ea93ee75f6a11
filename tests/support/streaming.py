"""Brute-force answers for the streaming executables, and the reading of their output."""

import numpy as np
import shapely

from tests.support.real_data import real


def rows_of(path):
    return path.read_bytes().splitlines()


def column(rows, field):
    return [row.split(b"\t")[field - 1].decode() for row in rows]


def planar_pairs(left, right, test, field):
    """Every (left row, right row) that passes a shapely test."""
    a, b = (shapely.from_wkt(column(rows, field)) for rows in (left, right))
    return sorted((left[i], right[j]) for i, j in np.argwhere(test(a[:, None], b)))


def sky_pairs(left, right, radius_arcsec):
    """Astropy's separation in arcsec of each close (left row, right row). RA and Dec are fields 2 and 3."""
    from astropy.coordinates import angular_separation

    a, b = (np.radians(np.array([column(rows, 2), column(rows, 3)], float)) for rows in (left, right))
    arcsec = np.degrees(angular_separation(*a[:, :, None], *b)) * 3600
    return {(left[i], right[j]): arcsec[i, j] for i, j in np.argwhere(arcsec <= radius_arcsec)}


def printed_pairs(lines):
    """The (left row, right row) of resque's lines."""
    return sorted(tuple(side.partition(b"\t")[2] for side in line.split(b"\x02")) for line in lines)


def printed_separations(lines):
    pairs, _, separations = zip(*(line.rpartition(b"\t") for line in lines), strict=True)
    assert len(set(pairs)) == len(pairs)
    return {printed_pairs([pair])[0]: float(arcsec) for pair, arcsec in zip(pairs, separations, strict=True)}


def assert_the_authors_pairs(lines):
    ids = [b"\t".join(row.split(b"\t")[0] for row in pair) for pair in printed_pairs(lines)]
    assert len(ids) == 35_340
    assert sorted(ids) == sorted(rows_of(real("plane/osm/hadoopgis_pairs.tsv")))
