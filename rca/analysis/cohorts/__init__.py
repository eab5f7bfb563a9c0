"""Finds the conjunctions of attribute values whose failure rate stands out. It needs no store."""
