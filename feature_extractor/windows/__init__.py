"""Features that describe a connection by its recent neighbours. Start at `stage`.

`openings` is what goes in, `sliding` defines the windows, and `tallies` holds their counters.
"""
