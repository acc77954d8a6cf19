"""The 13 content features, from clear-text sessions."""
