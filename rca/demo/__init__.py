"""Simulated traffic for `rca demo`."""
