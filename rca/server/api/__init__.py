"""The HTTP API. Each module's `router` is served."""
