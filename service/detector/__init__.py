"""From records to scores and incidents, with no I/O and no clock. Start at `pipeline`."""
