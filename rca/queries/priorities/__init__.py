"""What to fix first, and whether things got better."""
