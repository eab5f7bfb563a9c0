"""Synthetic triplets from public corpora of tasks and tools."""
