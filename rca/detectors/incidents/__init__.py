"""What the detectors of incidents share: counts over time, finding a rise in them, and following it to its end."""
