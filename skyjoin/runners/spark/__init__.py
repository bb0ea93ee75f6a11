"""The runner for Spark, with its DataFrames as a source and a sink."""
