"""Powers of numbers that lie far from 0, such as years or timestamps.

Rounding x**2 can erase all that tells it from a line. `screening` finds the designs in which that
has happened. To see what a design should have been, `chebyshev`, `basis` and `designs` write its
powers in a basis that does not cancel. `akaike.models.conditioning` solves least squares in that.
"""
