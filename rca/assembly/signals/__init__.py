"""What a trace says besides its calls: decisions, feedback, tokens, and why it has no reply or no call."""
