"""The optional judge: a language model that is asked what only a reader of the conversation can see."""
