"""Damped Newton with the exact Hessian, as an optax transformation.

Each update evaluates one trial point (`method.py`), takes it or not (`damping.py`), solves for
the next step (`elimination.py`), and decides whether to go on (`stopping.py`). No step depends on
the units of a parameter, since the damping is scaled by the running maximum of the squared scores.

The *decrement* is g' H^-1 g, for the gradient g and the information H. It is twice what a full
step would gain, so it and its thresholds are in units of log-likelihood.

Compilation time grows with the number of kernels, so this package keeps to a few arrays, calls
``lax`` directly, and avoids divisions, which XLA never fuses into more than one consumer.
"""

from akaike.engine.newton.method import newton

__all__ = ["newton"]
