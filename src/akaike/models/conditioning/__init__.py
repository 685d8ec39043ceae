"""Least squares on powers of numbers that lie far from 0, such as years or timestamps.

Rounding x**2 can erase all that tells it from a line, and the coefficients of such powers are huge
and almost cancel. `polynomial` and a normal `regression` share one cure, which has four steps:

1. `chebyshev` writes each power as a sum of Chebyshev polynomials on the range of x. Their values
   are far from collinear, so the trouble moves into the small matrix that changes the basis.
2. `basis` eliminates within that matrix, and so finds curves that span what a restriction allows
   and do not cancel. No data enter this step.
3. `solving` fits those curves, under any weights, and reports the coefficients of the powers.
4. `reconditioned` makes a model whose parameters are the coefficients of those curves, for
   predictions and for all else that evaluates the fitted curve.

`polynomials` supplies its Chebyshev columns and its change of basis in floats, for many data sets
at once. `designs` and `formulas` do so in exact fractions, for one data set at a time, since the
columns of a design can depend on each other exactly. `chebyshev`, `basis` and `designs` are in
`akaike.formulas.powers`, whose `screening` decides whether a formula needs the cure, and refuses
data that are beyond it.
"""
