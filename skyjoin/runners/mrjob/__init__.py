"""The runner for Hadoop Streaming: simulated on one machine, on YARN or on EMR."""
