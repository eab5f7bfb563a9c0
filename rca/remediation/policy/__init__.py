"""Routing weights, freezes, experiments and routing rules, as served to agents."""
