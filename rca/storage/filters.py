"""The earlier name of `Selection`, until its last readers have moved."""

from rca.storage.selection import Selection

CallFilter = Selection
