"""Reading and writing tables. Each format is listed in `registry.py`."""
