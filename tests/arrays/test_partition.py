import numpy as np
import pyarrow as pa
import pytest

from skyjoin import arrays
from skyjoin.arrays import partition
from skyjoin.engine.shuffle import messaging


@pytest.mark.parametrize("bits", [0, 1, 11, 14, 15, 62])
def test_rows_reach_their_keys_in_the_stable_order(bits):
    rng = np.random.default_rng(bits)
    keys = rng.choice(rng.integers(1 << bits, size=100), 2000)
    sent = messaging.addressed("step", "rows", keys, pa.record_batch({"row": np.arange(2000)}))
    assert [(message.key, message.batch["row"].to_pylist()) for message in sent] == [
        (key, np.flatnonzero(keys == key).tolist()) for key in np.unique(keys)
    ]


@pytest.mark.parametrize("count", [0, 1, 15, 17, 500])
@pytest.mark.parametrize("has_places", [False, True])
def test_taken_rows_are_those_of_arrow(count, has_places):
    rng = np.random.default_rng(count)
    values = rng.integers(100, size=60)
    texts = [rng.bytes(size).hex() for size in rng.integers(3, size=60) * values]
    columns = [pa.array(values.astype(kind)) for kind in ("u1", "i2", "f4", "i8", "f8", bool)]
    columns += [pa.array(texts, kind) for kind in (pa.large_string(), pa.large_binary(), pa.string())]
    columns += [pa.array(values, mask=values < 30), pa.nulls(60), pa.array([""] * 60, pa.large_string())]
    columns += [pa.array([{}] * 60), pa.array([[value] for value in values])]
    names = [str(number) for number in range(len(columns))]
    columns += [
        pa.StructArray.from_arrays(columns, names, mask=mask) for mask in (None, pa.array(values < 9))
    ]
    rows, places = rng.integers(50, size=count), rng.permutation(count) if has_places else None
    for column in columns:
        found = arrays.copy_rows(column[7:57], rows, places)
        found.validate(full=True)
        assert found.equals(column[7:57].take(rows[np.argsort(places)] if has_places else rows))


@pytest.mark.parametrize(
    ("rows", "places"), [([-1], None), ([3], None), ([0, 1], [0]), ([0, 1], [0, 2]), ([0, 1], [-1, 0])]
)
def test_a_row_or_place_outside_the_column_is_refused(rows, places):
    with pytest.raises(IndexError):
        arrays.copy_rows(pa.array([1, 2, 3]), np.array(rows), places and np.array(places))


@pytest.mark.parametrize("size", [0, 1, 300])
def test_gathered_ranges_are_those_of_slicing(size):
    rng = np.random.default_rng(size)
    data, (starts, stops) = rng.bytes(size), np.sort(rng.integers(size + 1, size=(2, 200)), axis=0)
    copied, offsets = partition.gathered(np.frombuffer(data, np.uint8), starts, stops)
    assert copied.tobytes() == b"".join(data[start:stop] for start, stop in zip(starts, stops, strict=True))
    assert (np.diff(offsets) == stops - starts).all()


@pytest.mark.parametrize(("start", "stop"), [(-1, 2), (3, 2), (2, 5)])
def test_a_range_outside_the_bytes_is_refused(start, stop):
    with pytest.raises(IndexError):
        partition.gathered(np.zeros(4, np.uint8), np.array([start]), np.array([stop]))
