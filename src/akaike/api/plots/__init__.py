"""The kinds of plot that each result has. The first is its default."""

import inspect
from collections.abc import Callable
from typing import Any

from akaike.api.averaging import Average
from akaike.api.comparison import Comparison
from akaike.api.comparisons import Comparisons
from akaike.api.fit import Fit
from akaike.api.fits import Fits
from akaike.api.plots import batches, ranking, single
from akaike.errors import ModelError, checked_count, listing, suggestion

_KINDS: dict[type, dict[str, Callable[..., Any]]] = {
    Fit: {
        "fit": single.fit,
        "residuals": single.residuals,
        "qq": single.qq,
        "profile": single.profile,
        "estimates": single.estimates,
    },
    Comparison: {
        "weights": ranking.weights,
        "fit": ranking.fit,
        "criteria": ranking.criteria,
        "r2": ranking.quality(r2="R²", r2_adj="adjusted R²"),
        "rms": ranking.quality(rms="RMS"),
        "ss": ranking.quality(ss="SS"),
        "relative": ranking.quality(rms_rel="relative RMS", ss_rel="relative SS"),
        "importance": ranking.importance,
    },
    Fits: {"spread": batches.spread, "estimates": batches.estimates},
    Comparisons: {"frequency": batches.frequency, "weights": batches.weights},
    Average: {"estimates": ranking.averages},
}


def plot(result: Any, kind: Any, ax: Any, options: dict[str, Any]) -> Any:
    """Draw a result, and return the axes."""
    kinds = next(each for owner, each in _KINDS.items() if isinstance(result, owner))
    if ax is None and hasattr(kind, "figure"):
        kind, ax = None, kind
    if kind is None:
        kind = single.default(result) if isinstance(result, Fit) else next(iter(kinds))
    if not isinstance(kind, str) or kind not in kinds:
        raise ModelError(
            f"There is no plot {kind!r} here.{suggestion(kind, kinds)} Use one of {listing(kinds)}."
        )
    known = list(inspect.signature(kinds[kind]).parameters)[2:]
    for name in options.keys() - known:
        raise TypeError(f"The plot {kind!r} has no option {name}=.{suggestion(name, known)}")
    if "top" in options:
        checked_count("top=", options["top"], 1)
    return kinds[kind](result, ax, **options)
