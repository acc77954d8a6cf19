"""The kernels that see every connection and DNS query. Start at `rows`, then `update`."""
