"""Fit models to data sets: read, bind, solve and check."""
