"""The `rca` command."""
