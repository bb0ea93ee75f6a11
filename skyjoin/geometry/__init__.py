"""Where a row is, and which tiles its reach touches."""
