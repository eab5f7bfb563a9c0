"""The relational database for mutable state, and the tables of it that several packages use."""
