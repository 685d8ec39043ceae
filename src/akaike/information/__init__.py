"""Surprisal, entropy and divergence, in nats unless ``base=`` is given. ``p`` is the truth.

`discrete` takes arrays of probabilities, and `continuous` takes log-densities of one variable.
"""

from akaike.information.continuous import (
    continuous_cross_entropy,
    continuous_kl_divergence,
    differential_entropy,
)
from akaike.information.discrete import cross_entropy, entropy, kl_divergence, surprisal

__all__ = [
    "continuous_cross_entropy",
    "continuous_kl_divergence",
    "cross_entropy",
    "differential_entropy",
    "entropy",
    "kl_divergence",
    "surprisal",
]
