"""The learner's constants. docs/learner.md says which data they were chosen on."""

# Trained trees are sure of themselves where they have no right to be. Their values are scaled
# down by this much, and the prototypes restore their confidence where the training data was.
TRUST = 0.4
PROTOTYPE_WEIGHT = 0.25

# How far labels may move a logit, as a variance, through the bias and through the trained
# trees, the partitions and the local trees.
BIAS_FREEDOM = 2.0
FREEDOM = (48.0, 24.0, 8.0)
LABEL_WEIGHT = 1.0
LOCAL_TRUST = 0.0

REFIT_GROWTH = 1.3
POOL = (0.6, 0.2, 0.2)

RANDOM_SHARE = 0.2
ASK = (0.3, 0.2, 0.5, 0.3, 0.5, 1.0, 24.0)
EXTRA = True
LEAVES = 16
L2 = 20.0
