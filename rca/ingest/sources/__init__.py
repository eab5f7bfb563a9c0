"""Where accepted input waits for a worker: the local inbox, Kafka, or the Collector's table."""
