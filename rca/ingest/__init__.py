"""From bytes to spans that are fit to store."""
