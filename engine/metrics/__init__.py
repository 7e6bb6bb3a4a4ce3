"""Scores of predictions against a dataset, and statistics of expressions."""
