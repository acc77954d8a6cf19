"""The log in Kafka. A shard is one partition number, across all the topics."""
