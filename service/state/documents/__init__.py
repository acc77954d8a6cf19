"""What sensors tell the world. Start at `base`.

A document replaces any earlier one of its kind and key.
"""
