"""Label files, and how their rows find their connections."""
