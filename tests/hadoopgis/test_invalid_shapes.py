"""Every step repairs an invalid shape alike, so that the pairs do not depend on the grid."""

from pathlib import Path

import pytest

SHAPES = [
    b"overlapping\tMULTIPOLYGON(((0 0,3 0,3 3,0 3,0 0)),((1 1,4 1,4 4,1 4,1 1)))",
    b"stray hole\tPOLYGON((0 5,1 5,1 6,0 5),(7 7,9 7,9 9,7 9,7 7))",
]
POINTS = [b"a\tPOINT (2 2)", b"b\tPOINT (2 2)", b"c\tPOINT (2 2)", b"d\tPOINT (8 8)"]
PAIRS = [b"a\x02overlapping", b"b\x02overlapping", b"c\x02overlapping", b"d\x02stray hole"]
JOIN = "-p st_within -i 2 -j 2 -f 1:1"


@pytest.mark.parametrize("splits", [1, 4])
def test_tiled_steps_give_the_pairs_of_the_repaired_shapes(chain, splits):
    assert chain(f"-w 0 -s 0 -e 10 -n 10 -x {splits} -y {splits} -u 1 -g 2", JOIN, POINTS, SHAPES) == PAIRS


def test_skewresque_gives_the_same(run):
    Path("hgskewinput").write_bytes(b"\n".join(SHAPES))
    assert sorted(run(f"skewresque {JOIN}", POINTS).lines) == PAIRS
