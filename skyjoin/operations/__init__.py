"""What a user can ask for. Each operation is listed in `registry.py`."""
