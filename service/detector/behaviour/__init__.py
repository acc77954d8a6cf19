"""Finds compromised hosts by what they do over hours and days. Start at `behaviour`."""
