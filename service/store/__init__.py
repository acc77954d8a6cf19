"""The searchable store of what sensors have published, and the questions it answers."""
