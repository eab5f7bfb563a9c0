"""Corrections that cover every call like the corrected one."""
