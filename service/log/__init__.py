"""The ordered, durable input of the sensors, and the place of their snapshots.

Start at `interface`. `local` keeps the log in the state folder, and `kafka` in a cluster.
"""
