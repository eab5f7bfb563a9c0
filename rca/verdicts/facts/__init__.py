"""What is observed about a call, as the rules may name it."""
