"""Fixes that patch the input schema. Each kind of constraint is a module with the members of `Kind`."""
