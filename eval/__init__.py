"""All evaluation. Start at `metrics`, which the service also uses while it runs.

`models` puts detectors behind one interface, `studies` train and test them, and `report` draws
the results.
"""
