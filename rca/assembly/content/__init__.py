"""Reads the messages, tool definitions, arguments and results that all dialects share."""
