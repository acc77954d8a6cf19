"""Gives each connection a probability: trees find its leaves, and an online head weighs them.

Start at `learner.py`. `scoring.py` is the loop over records, `model.py` what is stored,
`training.py` where a model comes from, and `verdicts.py` what a sensor's verdicts make of one.
"""
