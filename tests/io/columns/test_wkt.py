import struct

import numpy as np
import pyarrow as pa
import pytest
import shapely

from skyjoin.io.columns import wkt
from tests.fuzz import scanners

SEEDS = [
    "POINT (1.5 -2)",
    "POINT(1e3 .5)",
    "LINESTRING (0 0, 1 1,2 0.25)",
    "POLYGON ((0 0, 4 0, 4 4.5, 0 0))",
    "POLYGON((0 0,4 0,4 4,0 0))",
    "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 6 1, 6 2, 5 1))",
    "MULTILINESTRING((0 0,1 1),(2 2,3 3))",
    "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0)), ((5 5, 6 5, 6 6, 5 5)))",
]
PIECES = [*"0123456789 ,.()-+eE\t\0Zx", "nan", "inf", "1e999", "), (", "EMPTY", "  "]


def mutated(rng, text):
    for _ in range(rng.integers(3)):
        place = rng.integers(len(text) + 1)
        text = (
            text[:place]
            + PIECES[rng.integers(len(PIECES))] * rng.integers(2)
            + text[place + rng.integers(2) :]
        )
    return text


def test_the_fast_reader_gives_what_geos_gives_or_gives_up():
    rng = np.random.default_rng(0)
    texts = [mutated(rng, SEEDS[n % len(SEEDS)]) for n in range(6000)]
    assert 2000 < scanners.check_wkt("\n".join(texts).encode()) < 5000


@pytest.mark.parametrize("comma", [",", ", "])
def test_coordinates_of_any_lengths_are_all_read(comma):
    rng = np.random.default_rng(2)

    def vertex():
        return " ".join(
            f"{rng.normal() * 10.0 ** rng.integers(9):.{rng.choice([0, 2, 7, 14, 40])}f}" for _ in "xy"
        )

    texts = [f"POINT ({vertex()})" for _ in range(301)]
    texts += [f"LINESTRING ({comma.join(vertex() for _ in range(2 + n % 6))})" for n in range(300)]
    assert scanners.check_wkt("\n".join(texts).encode()) == len(texts)


def test_points_among_odd_ones_are_those_of_geos():
    rng = np.random.default_rng(3)
    texts = [mutated(rng, SEEDS[n % 2]) for n in range(3000)]
    assert 1000 < scanners.check_wkt("\n".join(texts).encode()) < 2500


def test_the_wkb_of_the_tersest_text_has_room():
    assert scanners.check_wkt(b"MULTILINESTRING(" + b",".join([b"(0 0,0 0)"] * 5000) + b")") == 1


def test_any_text_gives_a_shape_or_a_reason():
    rng = np.random.default_rng(1)
    texts = [mutated(rng, SEEDS[n % len(SEEDS)]) for n in range(3000)]
    bounds, _, faults = wkt.parse(pa.array(texts))
    with np.errstate(all="ignore"):
        expected = shapely.bounds(
            shapely.from_wkt([text.replace("\0", "?") for text in texts], on_invalid="fix")
        )
    placed = np.isfinite(bounds).all(axis=0)
    assert (bounds.T[placed] == expected[placed]).all()
    assert all(row in faults or "nan" in texts[row] for row in np.flatnonzero(~placed))


@pytest.mark.parametrize(("depth", "refused"), [(wkt.MAX_NESTING - 1, False), (1_000_000, True)])
def test_nesting_has_a_limit(depth, refused):
    faults = wkt.parse(pa.array(["GEOMETRYCOLLECTION(" * depth + "POINT(1 1)" + ")" * depth])).faults
    assert ("limit of 100" in faults.get(0, "")) == refused


OPEN_RING = struct.pack("<BIII6d", 1, 3, 1, 3, 0, 0, 4, 0, 0, 4)


@pytest.mark.parametrize("shape", ["POLYGON ((0 0, 4 0, 0 4))", OPEN_RING, OPEN_RING.hex()])
def test_a_ring_that_is_not_closed_is_closed(shape):
    parsed = wkt.parse(
        pa.array([shape], pa.large_binary() if isinstance(shape, bytes) else pa.large_string())
    )
    assert shapely.from_wkb(parsed.wkb[0].as_py()).wkt == "POLYGON ((0 0, 4 0, 0 4, 0 0))"


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        (struct.pack("<BII2d", 1, 2, 1, 0, 0), "only one vertex"),
        (OPEN_RING[:-5], "smaller than requested"),
        (struct.pack("<BII", 1, 12, 0), "curved"),
        (struct.pack("<BIIBII", 1, 7, 1, 1, 12, 0), "curved"),
    ],
)
def test_bad_wkb_is_reported_by_its_reason(shape, reason):
    [fault] = wkt.parse(pa.array([shape], pa.large_binary())).faults.values()
    assert reason in fault and shape[:5].hex() not in fault
