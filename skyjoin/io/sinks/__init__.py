"""Outputs: where results go, and how they are committed."""
