"""Capture file formats: bytes in, batches of frames out."""
