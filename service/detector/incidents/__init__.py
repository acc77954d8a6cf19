"""Turns alerts and findings into incidents, and decides which of them get a line of output.

Start at `incidents`. An alert is drawn up in `alerts`, placed by `grouping`, given a priority in
`urgency`, counted in its `open_incident`, and written or held back by `backoff`. `description` has
the words.
"""
