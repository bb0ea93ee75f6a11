"""Inputs: from a name to a schema, splits, and the blocks of each split."""
