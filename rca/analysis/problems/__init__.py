"""Failures grouped so that a thousand of them read as a few things to fix."""
