"""Real HDFS, YARN and S3 servers on this machine's loopback address, for trying and testing `-r hadoop`."""
