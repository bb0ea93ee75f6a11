"""Random keys and times for a table, and conditions on them, each with its meaning in plain Python."""

import datetime

import numpy as np
import pyarrow as pa

_MINUTE = datetime.timedelta(minutes=1)
# The options, and what they ask of a left row and a right row. A missing value makes it raise TypeError.
CONDITIONS = {
    "one key": ({"on": "k"}, lambda a, b: a["k"] - b["k"] == 0),
    "a heavy key": ({"on": "heavy"}, lambda a, b: a["heavy"] == b["heavy"]),
    "two keys": ({"on": "k,band"}, lambda a, b: a["k"] - b["k"] == 0 and a["band"] + "" == b["band"]),
    "unlike keys": ({"on": "k=other"}, lambda a, b: a["k"] - b["other"] == 0),
    "an equality": ({"match_if": "band_2 == band_1"}, lambda a, b: a["band"] + "" == b["band"]),
    "a window": ({"match_if": "abs(t_1 - t_2) <= 3"}, lambda a, b: abs(a["t"] - b["t"]) <= 3),
    "a later window": ({"match_if": "1 < t_2 - t_1 <= 5"}, lambda a, b: 1 < b["t"] - a["t"] <= 5),
    "a key and times": (
        {"on": "heavy", "match_if": "abs(time_1 - time_2) <= '5min'"},
        lambda a, b: a["heavy"] == b["heavy"] and abs(a["time"] - b["time"]) <= 5 * _MINUTE,
    ),
    "two windows": (
        {"match_if": "-2 <= k_1 - other_2 <= 0 and (time_2 - time_1 <= '9min') & (time_1 <= time_2)"},
        lambda a, b: -2 <= a["k"] - b["other"] <= 0 and 0 * _MINUTE <= b["time"] - a["time"] <= 9 * _MINUTE,
    ),
    "no search": (
        {"match_if": "heavy_1 != heavy_2 or n_1 < n_2 - 20"},
        lambda a, b: a["heavy"] != b["heavy"] or a["n"] < b["n"] - 20,
    ),
}


def with_attributes(rng, table):
    """The table with the columns that the conditions name. Rows at one position differ in them."""
    rows = len(table)

    def with_blanks(values):
        return pa.array(values, mask=rng.random(rows) < 0.07)

    def in_clumps():
        return rng.integers(0, 12, rows) + rng.choice([0, 0, 60, 500], rows)

    columns = {
        "k": with_blanks(rng.integers(0, 4, rows)),
        "other": with_blanks(rng.integers(0, 9, rows) / 2),
        "heavy": pa.array(np.where(rng.random(rows) < 0.8, -1, rng.integers(0, 9, rows))),
        "band": with_blanks(rng.choice(["g", "r"], rows)),
        "t": with_blanks(in_clumps() * 1.0),
        "time": with_blanks(np.datetime64("2021-03-01T00:00:00", "us") + in_clumps() * 60 * 10**6),
    }
    return pa.table({**dict(zip(table.schema.names, table.columns, strict=True)), **columns})


def allowed(name, left, right):
    """A matrix of the pairs that meet a condition."""

    def holds(a, b):
        try:
            return CONDITIONS[name][1](a, b)
        except TypeError:
            return False

    right_rows = right.to_pylist()
    return np.array([[holds(a, b) for b in right_rows] for a in left.to_pylist()])
