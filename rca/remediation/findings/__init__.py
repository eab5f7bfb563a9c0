"""Findings and their tickets."""
