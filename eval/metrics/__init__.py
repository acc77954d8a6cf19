"""Error rates, curves and costs, from scores and labels alone. Start at `confusion`."""
