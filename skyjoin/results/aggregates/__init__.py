"""Aggregates of groups of results: partial states in each task, merged in one more step."""
