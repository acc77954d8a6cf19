"""The learner's constants that were chosen by search. docs/learner.md says on which data."""

# Trained trees are sure of themselves where they have no right to be. Their values are scaled
# down by this much, and the prototypes restore their confidence where the training data was.
TRUST = 0.3
PROTOTYPE_WEIGHT = 0.05

# How far labels may move a logit, as a prior variance: through the bias, and through the trained
# trees, the partitions and the local trees.
BIAS_VARIANCE = 4.0
PRIOR_VARIANCES = (48.0, 48.0, 32.0)

# A refit is due when the labels have grown by this factor. Its partitions are drawn from these
# shares of recent traffic, labelled records and prototypes.
REFIT_GROWTH = 1.3
POOL = (0.45, 0.5, 0.05)

# How far from a label scores may move, as an `inputs.distance`. Rows are for a normal label and an
# attack, and columns for whether the base had it right or wrong.
REACHES = ((1.5, 6.0), (4.0, 12.0))
SAME_PORT_FACTOR = 2.5  # on a normal label's own port
# How far from the records of a normal verdict their host's other connections are exempt.
EXEMPTION_REACH = 4.0

RANDOM_SHARE = 0.15  # of the budget
