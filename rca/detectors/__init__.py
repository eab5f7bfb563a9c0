"""Detectors, which watch stored calls and report findings."""
