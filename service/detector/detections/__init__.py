"""The user's own detections, evaluated on whole batches. Start at `detections`.

`sources` names the fields that a rule may read, and `rows` makes each when it is first asked for.
`matching` finds the rows that meet a condition, `counting` applies a correlation, and `subjects`
groups and limits the matches, of which `findings` makes findings. Sigma itself is read elsewhere,
in `context/sigma.py`.
"""
