"""Normal linear mixed models, whose integral over the effects has a closed form.

`reduction` reduces a data set once. From that, `deviance` gives the likelihood at any covariance of
the effects, with the coefficients and sigma at their best. `coordinates`, with `restricted`, says
how a restriction lets that covariance move. `search` finds the highest maximum with the Newton
steps of `climbing`, and `solution` puts it into the problem's slots, with a k that `ridges` may
lower. `hints` is the way in.

A *factor* is a root of the covariance of all effects, divided by sigma. It is for a *standard*
design, in which the columns of correlated effects are orthogonal and all have a mean square of 1.
"""

from akaike.models.linear_mixed.hints import LinearMixed

__all__ = ["LinearMixed"]
