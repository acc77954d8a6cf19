"""Lays attacks over a user's own traffic, as data only, and sees which are caught.

Start at `running`. `survey` learns the site's hosts and what its feed shows. `attacks` are written
as a `script` each, and `real` takes recorded intrusions instead. `placing` gives each a host and a
time, `overlay` merges them with the traffic, and `figures` adds up.
"""
