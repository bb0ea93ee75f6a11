"""A streaming task's own process. It does not import mrjob."""
