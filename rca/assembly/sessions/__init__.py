"""Calls that pause for a person or a client, and end in a later trace of their session."""
