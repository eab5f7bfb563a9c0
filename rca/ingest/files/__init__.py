"""Reads trace files, with one module for each format."""
