"""Wires one process's parts together, and starts and stops them."""
