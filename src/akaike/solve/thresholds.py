"""The thresholds that several files of the solver share. The others stand beside their use."""

# In log-likelihood. A result with this much rounding error is no maximum. Much more would let the
# spikes that rounding makes win, and much less would reject suprema that lie far along a tail.
MAX_ROUNDING_ERROR = 0.2

# In log-likelihood. Above this, rounding error may have cut a climb short or spoilt the curvature.
NOTICEABLE_ROUNDING_ERROR = 1e-9

# In rounding errors. The error is estimated from a dozen values only, so a difference must be
# several times as large before it counts.
ROUNDING_MARGIN = 10

# In rounding errors. The margin for a claim that rounding cannot be the cause.
WIDE_ROUNDING_MARGIN = 100

# In log-likelihood. A result whose Newton decrement is below this has nothing left to gain.
CONVERGED_DECREMENT = 1e-7

# In log-likelihood. A probe must beat a finished result by this to be worth following. It is
# twice `CONVERGED_DECREMENT`, so that what a finished result may still lack does not count.
WORTHWHILE_GAIN = 2e-7

# In log-likelihood. A rough result of a race that is so near a maximum has reached it.
ROUGHLY_SAME = 0.01

# In log-likelihood. Holding redundant slots costs nothing, so a climb that loses more went astray.
LOSS_FROM_HOLDING = 1e-6

# A pivot of the Hessian, as a share of the slot's squared scores. It is about 1 for independent
# slots. Below this the maximum lies in a narrow valley, where a wall can pass for a maximum.
NARROW_VALLEY = 1e-5

# As a share of a number: a few units in the last place of a float64.
LAST_DIGITS = 1e-15

# Added to a divisor that may be 0, and too small to change any other.
TINY = 1e-300

# Trips of a while loop in the model. A wild start can make an ODE solver take seconds, and is
# better given up.
EXPLORING_LOOP_TRIPS = 1000

# Newton steps with some slots held, from a point at which the others are near their best.
HELD_STEPS = 100

# Newton steps to polish a point that is all but a maximum. One that needs more is not.
POLISHING_STEPS = 50

# Newton steps for one slot alone to run into a pole. A step closes only a share of the gap, and
# the pole shows only when the gap is down to the last digits.
POLE_STEPS = 200

# Newton steps from a warm start. A task that needs more was not near its maximum, and is searched.
WARM_STEPS = 40
