"""The algorithms, written as if Paddle had no faults."""
