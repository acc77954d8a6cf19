"""Finds compromised hosts by what they do over hours and days. Start at `behaviour`.

`tracking` keeps tables of channels and hosts, and now and then puts one up as a candidate.
`patterns` say what a candidate looks like, the `learner` how likely that is to be an attack, and
`judge` makes a `Finding` of it.
"""
