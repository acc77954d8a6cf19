"""What other programs read. Start at `eve`."""
