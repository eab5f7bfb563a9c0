"""The commands that read or write trace files."""
