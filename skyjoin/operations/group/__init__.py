"""Friends-of-friends groups."""
