"""One trace or session, and the search that finds it."""
