"""All that can change a sensor. Each is logged before it is applied. Start at `message`."""
