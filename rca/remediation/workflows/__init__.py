"""The durable steps that answer a finding."""
