"""Features that describe a connection by its recent neighbours."""
