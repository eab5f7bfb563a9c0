"""The choice test, and the scoring of answers to it."""
