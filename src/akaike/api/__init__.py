"""The calls that users make, and the results that they get."""
