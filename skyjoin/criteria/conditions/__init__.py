"""Conditions on a pair besides position: `--on` and `--match-if`."""
