"""Find out whether the likelihoods of some fitted models are of the same thing.

A criterion means nothing if one model drops a constant, or is a density of log(y) where another
is one of y. Ready-made models say how their rows were observed, and `sampling` compares that.
A user's model says nothing, so it is examined, by these steps:

- `row_density` runs the model with one row's value changed, on the rows that `windows` picks;
- `ways` chooses the values, and `totals` sums or integrates over them to see what the row lacks
  (`vectors` does that for rows of several values);
- `summation` sees how many rows the model adds up, and whether it takes their mean;
- `measure` gathers that for one model, and finds which column is its response;
- `mismatch` sets the models side by side, and puts any difference into words.
"""
