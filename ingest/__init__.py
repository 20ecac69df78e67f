"""Posts in: archive formats, live sources and Kafka."""
