"""A small linear model that reads a result's wording. `text_model/` at the top of the repository trains it."""
