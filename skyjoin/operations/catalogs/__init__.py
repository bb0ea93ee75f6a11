"""`xmatch` of three or more inputs: each later catalog is matched to the first alone, all in one job."""
