"""Every row compared with every row, in plain Python and with other libraries' geometry."""

import numpy as np
import shapely
from astropy.coordinates import angular_separation
from scipy.sparse.csgraph import connected_components


def separations_arcsec(left, right):
    """A matrix, NaN where a row has no position."""
    (ra1, dec1), (ra2, dec2) = _radians(left), _radians(right)
    return np.degrees(angular_separation(ra1[:, None], dec1[:, None], ra2, dec2)) * 3600


def _radians(table):
    ra, dec = np.array(table["ra"], float), np.array(table["dec"], float)
    return np.radians([ra * (np.abs(dec) != 90), dec])


def shapes_of(table):
    shapes = shapely.from_wkt(np.array(table["geometry"].to_pylist(), object))
    is_invalid = ~shapely.is_valid(shapes)
    shapes[is_invalid] = shapely.make_valid(shapes[is_invalid], method="structure", keep_collapsed=True)
    return np.where(shapely.is_empty(shapes), None, shapes)


def distances(left, right):
    return shapely.distance(shapes_of(left)[:, None], shapes_of(right))


def holds(predicate, left, right):
    name = predicate.removeprefix("st_").replace("adjacent", "intersects")
    return getattr(shapely, name)(shapes_of(left)[:, None], shapes_of(right))


def rows(matches, distance, find="all", neighbors=None, how="inner", is_self=False):
    """(left row, right row, rank) in the order of `--ordered`, from a matrix of which rows match."""
    pairs = sorted((distance[i, j], i, j) for i, j in np.argwhere(matches).tolist() if i != j or not is_self)
    used, kept = ({}, {}), []
    for apart, i, j in pairs:
        room = {
            "all": True,
            "nearest": used[0].get(i, 0) < (neighbors or 1),
            "nearest-right": used[1].get(j, 0) < (neighbors or 1),
            "one-to-one": i not in used[0] and j not in used[1],
        }
        if room[find]:
            used[0][i], used[1][j] = used[0].get(i, 0) + 1, used[1].get(j, 0) + 1
            rank = used[1][j] if find == "nearest-right" else used[0][i]
            kept.append((i, apart, j, rank if neighbors else None))
    kept *= not how.endswith("-only")
    if how == "outer" or how.startswith("left"):
        kept += [(i, 0, None, None) for i in range(matches.shape[0]) if i not in used[0]]
    found = [(i, j, rank) for i, _, j, rank in sorted(kept, key=lambda row: (*row[:2], row[2] or 0))]
    if how == "outer" or how.startswith("right"):
        found += [(None, j, None) for j in range(matches.shape[1]) if j not in used[1]]
    return found


def rows_of(result, how="inner"):
    """The same form, from a result whose inputs number their rows in the column `n`."""
    names = {"left-only": ("n", "", ""), "right-only": ("", "n", "")}.get(how, ("n_1", "n_2", "rank"))
    return [tuple(row.get(name) for name in names) for row in result.to_pylist()]


def groups(matches):
    """Each row's group_id and group_size."""
    labels = connected_components(matches, directed=False)[1].tolist()
    return [(labels.index(label) + 1, labels.count(label)) for label in labels]
