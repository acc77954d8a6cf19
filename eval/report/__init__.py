"""Results as tables and charts, for the terminal and for one HTML page.

Start at `page`, which has the parts of a report, and `outline`, which chooses the page for a
result. `html` renders it. `incidents` is the part that a run of `score` leads with.
"""
