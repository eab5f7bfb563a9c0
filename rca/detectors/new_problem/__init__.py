"""A kind of failure that a tool has not had before, or a tool that has failed from its first call."""
