"""Captures and logs in, connection records out. Knows no model, Kafka or HTTP."""
