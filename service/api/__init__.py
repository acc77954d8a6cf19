"""The HTTP interface. It reads the view and appends to the log, and holds no state."""
