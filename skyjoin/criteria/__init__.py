"""What makes two rows a pair. Each criterion is listed in `registry.py`."""
