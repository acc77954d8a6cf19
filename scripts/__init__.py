"""Rebuild what is checked in but generated: the starter model, the demo and a docs table."""
