"""Ready-made models. Each is an ordinary model, to restrict, batch and compare with any other."""

from akaike.models.autoregressions import ar, arma
from akaike.models.curves import curve, polynomial
from akaike.models.distributions import distribution
from akaike.models.mixtures import mixture
from akaike.models.regressions import regression
from akaike.models.two_samples import two_normals, two_proportions

__all__ = [
    "ar",
    "arma",
    "curve",
    "distribution",
    "mixture",
    "polynomial",
    "regression",
    "two_normals",
    "two_proportions",
]
