"""From spans to calls. It records what happened and judges nothing."""
