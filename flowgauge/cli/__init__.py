"""The commands, one module each. Start at `main`.

A module imports only what its options need; the work is imported when the command runs.
"""
