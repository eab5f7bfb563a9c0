"""Smaller forms of the calls of past days and weeks. Each is read only while its days are as they were."""
