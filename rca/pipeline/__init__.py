"""The worker: it drains accepted input, derives calls and verdicts, and recomputes dirty traces."""
