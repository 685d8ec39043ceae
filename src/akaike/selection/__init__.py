"""Subsets of a model's terms: listing them, and finding the best by branch and bound."""
