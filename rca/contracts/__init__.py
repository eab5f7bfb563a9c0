"""Each tool's schemas, deadline and checks, and the registry that keeps their versions."""
