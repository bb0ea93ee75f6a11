"""Messages between stages, in memory and on disk."""
