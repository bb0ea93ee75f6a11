"""Positions on the sphere, in HEALPix cells."""
