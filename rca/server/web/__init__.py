"""The console, and the report of `rca analyze`."""
