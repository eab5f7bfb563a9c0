"""Reads what a tool returned, to find the failures that nothing flagged."""
