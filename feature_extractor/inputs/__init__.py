"""Readers for everything that can be given as input, told apart by content."""
