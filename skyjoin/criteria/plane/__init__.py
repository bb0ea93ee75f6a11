"""The criteria on the plane."""
