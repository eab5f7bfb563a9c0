"""Everything that answers a finding."""
