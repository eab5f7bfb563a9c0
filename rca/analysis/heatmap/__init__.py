"""Failures by layer, fault type and scope."""
