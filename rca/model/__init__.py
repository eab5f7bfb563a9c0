"""Records, the taxonomy, time and the exception tree. It imports nothing else of ours."""
