"""The fix that the calls imply for a problem. Each kind is a module with `propose(case) -> Fix | None`."""
