"""What many verdicts add up to: the heatmap, problems, who is affected, since when, and what changed."""
