"""The models that can be evaluated: ours, scikit-learn's, River's and those of the papers.

Start at `catalogue.py`, which finds one by name. `classifier.py` and `ours.py` give them all the
same verbs.
"""
