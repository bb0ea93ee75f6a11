"""Shapes on a plane, in k-d cells."""
