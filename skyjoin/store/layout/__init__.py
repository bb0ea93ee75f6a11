"""A database on disk: its format, its snapshots and its commits."""
