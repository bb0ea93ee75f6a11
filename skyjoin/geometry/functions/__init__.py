"""The functions of shapes in expressions. Only `reading.py` and `evaluator.py` load without shapely."""
