"""The subcommands of `evaluate`."""
