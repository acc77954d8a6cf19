"""Reads the user's own asset file and indicator lists. Start at `files`."""
