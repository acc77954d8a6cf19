"""The ordered, durable input of the sensors, on local files or in Kafka."""
