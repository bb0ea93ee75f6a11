"""A cross-match with a stored side, in the cells that it has."""
