"""Matching many small batches with one table, which stays in memory between them."""
