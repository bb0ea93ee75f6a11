"""What moves messages between tasks. Each runner is listed in `registry.py`."""
