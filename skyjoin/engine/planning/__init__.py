"""Learning about the inputs, and choosing splits and tiles."""
