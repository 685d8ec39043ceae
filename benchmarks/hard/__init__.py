"""Simulated likelihoods with many maxima. `benchmarks/hard_suite.py` runs them."""
