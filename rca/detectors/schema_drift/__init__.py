"""The detector for changes in a tool's responses or input schema."""
