"""Pairs of rows: `xmatch` and `join`."""
