"""One module for each tracing convention, which translates its spans into neutral records."""
