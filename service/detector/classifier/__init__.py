"""Trees that give a record its leaves, and an online head that weighs them."""
