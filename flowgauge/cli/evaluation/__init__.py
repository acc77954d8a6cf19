"""The subcommands of `flowgauge evaluate`. `shared` has their common options."""
