"""What every write of a table ends in: its cells, and their new files."""
