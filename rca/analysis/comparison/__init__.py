"""Whether tool use got better or worse between two sets of calls."""
