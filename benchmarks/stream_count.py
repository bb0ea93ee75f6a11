"""DuckDB counts the pairs of a streamed self-match, and the count is written as a file's one line."""

import sys
from pathlib import Path

import duckdb

import skyjoin

if __name__ == "__main__":
    catalog, output = sys.argv[1:]
    pairs = skyjoin.xmatch(catalog, catalog, radius="1arcsec", into="stream")
    [(count,)] = duckdb.connect().from_arrow(pairs).aggregate("count(*)").fetchall()
    Path(output).write_text(f"{count}\n")
