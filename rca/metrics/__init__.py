"""The Prometheus metrics of tool calls and findings."""
