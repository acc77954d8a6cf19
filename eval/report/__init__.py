"""Results as tables and charts, for the terminal and for one HTML page."""
