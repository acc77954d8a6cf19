"""The flow table: packets in, connections out."""
