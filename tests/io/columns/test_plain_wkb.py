"""The WKB kernel gives what GEOS gives, and leaves it the rows that it cannot be sure of."""

import struct

import numpy as np
import pyarrow as pa
import pytest
import shapely

from skyjoin.io.columns import wkt
from tests.fuzz import wkb as harness


def random_wkb(rng, kind=None, depth=0):
    """Each header has its own byte order, axes and way of declaring them."""
    kind = kind or int(rng.integers(1, 8 if depth < 2 else 7))
    order, (has_z, has_m, is_iso, has_srid) = rng.choice(["<", ">"]), rng.integers(2, size=4).tolist()
    if is_iso:
        header = struct.pack(f"{order}I", kind + 1000 * has_z + 2000 * has_m)
    elif has_srid and depth == 0:
        header = struct.pack(f"{order}Ii", kind | has_z << 31 | has_m << 30 | 1 << 29, 4326)
    else:
        header = struct.pack(f"{order}I", kind | has_z << 31 | has_m << 30)

    def vertices(count, is_ring=False):
        values = rng.normal(size=(count, 2 + has_z + has_m))
        if is_ring:
            values[-1, :2] = values[0, :2]
        return values.astype(f"{order}f8").tobytes()

    def counted(count, body):
        return struct.pack(f"{order}I", count) + body

    count = int(rng.integers(1, 4))
    if kind == 1:
        body = vertices(1)
    elif kind == 2:
        body = counted(count + 1, vertices(count + 1))
    elif kind == 3:
        body = counted(count, b"".join(counted(n, vertices(n, True)) for n in rng.integers(4, 8, count)))
    else:
        members = (random_wkb(rng, None if kind == 7 else kind - 3, depth + 1) for _ in range(count))
        body = counted(count, b"".join(members))
    return bytes([order == "<"]) + header + body


def damaged(rng, row):
    changed = bytearray(row)
    for place in rng.integers(len(row), size=rng.integers(1, 3)):
        changed[place] = rng.choice([0, 1, 2, 3, 7, 0x20, 0x7F, 0x80, 0xF0, 0xFF])
    return bytes(changed[: rng.integers(len(row))] if rng.random() < 0.2 else changed)


def test_the_kernel_reads_every_kind_order_and_flavour_as_geos_does():
    rng = np.random.default_rng(0)
    rows = [random_wkb(rng) for _ in range(1000)]
    assert harness.check_wkb(harness.ROW_END.join(rows)) == len(rows)


def test_damaged_rows_are_read_as_geos_reads_them_or_left_to_it():
    rng = np.random.default_rng(1)
    data = harness.ROW_END.join(damaged(rng, seed) for seed in harness.SEEDS * 200)
    assert harness.check_wkb(data) > 500
    assert harness.check_validity(data) > 200


@pytest.mark.parametrize("system", [wkt.ANY_SYSTEM, None, "EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
def test_a_mixed_column_has_the_bounds_shapes_and_messages_of_geos(system, kind):
    rng = np.random.default_rng(2)
    unusual = ["POINT EMPTY", "POLYGON EMPTY", "MULTIPOINT (EMPTY, (0 0))", "LINESTRING (0 0, inf 1)"]
    rows = [random_wkb(rng) for _ in range(100)]
    rows += [damaged(rng, row) for row in rows] + [None, b"", rows[0] + b"\0"]
    rows += shapely.to_wkb(shapely.from_wkt(unusual)).tolist()
    column = pa.array(rows, kind).take(rng.permutation(len(rows)))[1:]
    found, expected = wkt.parse(column, system), wkt.parse_with_geos(column, system)
    np.testing.assert_array_equal(found.bounds, expected.bounds)
    assert found.wkb.fill_null(b"").equals(expected.wkb.fill_null(b""))
    assert found.faults == expected.faults and found.faults


def test_a_column_of_no_rows_has_no_bounds():
    assert wkt.parse(pa.array([], pa.large_binary())).bounds.shape == (4, 0)
