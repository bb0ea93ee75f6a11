"""Aggregates of groups of results, for `xmatch`, `join`, `select` and `query`."""
