"""From a call to its verdict: Python extracts facts, and rules judge them."""
