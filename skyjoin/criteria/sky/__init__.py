"""The criteria on the sky."""
