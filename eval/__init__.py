"""Labels and scores in, error rates and curves out. Knows no packets and no model."""
