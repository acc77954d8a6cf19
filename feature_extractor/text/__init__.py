"""Text files as people save them: compression, separators, cells and dates. Start at `source`."""
