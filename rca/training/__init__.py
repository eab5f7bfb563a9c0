"""Training data: from production calls, from corpora, and its evaluation."""
