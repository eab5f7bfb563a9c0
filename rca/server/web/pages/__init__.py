"""The console's pages. Each module's `router` is served."""
