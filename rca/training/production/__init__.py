"""Rewards, triplets and argument pairs from stored calls, and their review."""
