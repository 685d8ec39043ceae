"""The derivatives of the integral, as means over its nodes.

They are taken along *linear coordinates*: the entries of the parameters, with those of the Cholesky
factors in place of sds and correlations. Each moves one channel. In a row it does so by a number
from the data, times either 1 or one of the row's standard normal numbers. A channel with such a
multiplier is a *feature*, and second derivatives are averaged by row for pairs of features alone.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from akaike.engine.integration.conditional import Conditional, cholesky_entries
from akaike.engine.integration.quadrature import Integral, Path, Quadrature, possible
from akaike.problem.mixed import EFFECTS, Mixed


class _Feature(NamedTuple):
    """A channel, the tier and place of a multiplier if it has one, and the coordinates it serves.

    ``by_row`` is rows x those coordinates, or None for a single one that is 1 in all rows.
    """

    channel: int
    number: tuple[int, int] | None
    by_row: jax.Array | None
    coordinates: list[int]


class Moments(NamedTuple):
    """Clusters x coordinates ``scores``, and the Hessian of the weighted total."""

    scores: jax.Array
    hessian: jax.Array


def coordinates(mixed: Mixed, parameters: list[jax.Array]) -> jax.Array:
    """Return the linear coordinates of some parameters."""
    entries = [each.ravel() for each in parameters[: mixed.effects.sds]]
    return jnp.concatenate([*entries, cholesky_entries(mixed, parameters)])


def _features(conditional: Conditional) -> list[_Feature]:
    effects, features = conditional.mixed.effects, []
    firsts = np.cumsum([0, *(each.size for each in conditional.parameters[: effects.sds])]).tolist()
    for channel, each in enumerate(effects.predictors):
        design, first = conditional.columns[each.design], firsts[each.parameter] + each.first
        if design.shape[1]:
            features.append(
                _Feature(channel, None, design, [*range(first, first + design.shape[1])])
            )
    entries = [entry for at in conditional.others for entry in range(firsts[at], firsts[at + 1])]
    for channel, entry in enumerate(entries, len(effects.predictors)):
        features.append(_Feature(channel, None, None, [entry]))
    shared: dict[tuple[int, int, int], list[int]] = {}
    for at, loading in enumerate(conditional.loadings):
        shared.setdefault((loading.predictor, loading.tier, loading.active), []).append(at)
    for (channel, tier, active), own in shared.items():
        columns = [conditional.columns[EFFECTS][:, conditional.loadings[at].effect] for at in own]
        places = [firsts[-1] + at for at in own]
        features.append(_Feature(channel, (tier, active), jnp.stack(columns, 1), places))
    return features


def moments(quadrature: Quadrature, integral: Integral, weights: jax.Array) -> Moments:
    """Return the derivatives on the integral's rung, with a weight for each cluster."""
    conditional, rung = quadrature.conditional, integral.rung
    features, last = _features(conditional), len(quadrature.tiers) - 1
    size = sum(len(each.coordinates) for each in features)
    pairs = [(a, b) for a in range(len(features)) for b in range(a + 1)]

    def of_rows(path: Path, log_weights: jax.Array, totals: jax.Array, above: jax.Array) -> Any:
        """Return the last tier's shares and scores by node, and what the curvatures gain."""
        values, first, second = conditional.derivatives(path.added, range(conditional.channels))
        logs = possible(conditional.of_groups(last, values) + log_weights)
        shares = jnp.where(above[:, None] > 0, jnp.exp(logs - totals[:, None]), 0.0)
        weight = (shares * above[:, None])[conditional.groups[last]]
        times = [
            1.0 if f.number is None else path.active[f.number[0]][..., f.number[1]]
            for f in features
        ]
        slopes = []
        for feature, multiplier in zip(features, times, strict=True):
            slope = (first[..., feature.channel] * multiplier)[..., None]
            slopes.append(slope if feature.by_row is None else slope * feature.by_row[:, None])
        scores = conditional.of_groups(last, jnp.concatenate(slopes, -1))
        curvatures = []
        for a, b in pairs:
            by_node = second[..., features[a].channel, features[b].channel] * times[a] * times[b]
            curvatures.append(jnp.where(weight > 0, weight * by_node, 0.0).sum(1))
        return shares, jnp.where(shares[..., None] > 0, scores, 0.0), curvatures

    def mean_scores(tier: int, path: Path, totals: jax.Array, above: jax.Array, sums: Any) -> Any:
        """``above`` is the weight of each group's path. ``sums`` are curvatures and variance."""

        def visit(path: Path, log_weights: jax.Array, state: Any) -> Any:
            mean, (curvatures, variance) = state
            if tier == last:
                shares, scores, gained = of_rows(path, log_weights, totals, above)
                curvatures = [old + new for old, new in zip(curvatures, gained, strict=True)]
            else:
                below = quadrature.totals(tier + 1, path, rung)[0]
                logs = possible(conditional.of_parents(tier + 1, below)[:, None] + log_weights)
                shares = jnp.where(above[:, None] > 0, jnp.exp(logs - totals[:, None]), 0.0)
                weight = conditional.from_above(tier + 1, tier, above * shares[:, 0])
                scores, (curvatures, variance) = mean_scores(
                    tier + 1, path, below, weight, (curvatures, variance)
                )
                scores = conditional.of_parents(tier + 1, scores)[:, None]
            weighted = shares[..., None] * scores
            squares = (above[:, None, None] * weighted).reshape(-1, size).T @ scores.reshape(
                -1, size
            )
            return mean + weighted.sum(1), (curvatures, variance + squares)

        start = jnp.zeros((quadrature.tiers[tier].count, size)), sums
        mean, (curvatures, variance) = quadrature.over_nodes(tier, path, rung, visit, start)
        return mean, (curvatures, variance - (above[:, None] * mean).T @ mean)

    nothing = [jnp.zeros(conditional.rows)] * len(pairs), jnp.zeros((size, size))
    scores, (curvatures, variance) = mean_scores(0, Path(), integral.values, weights, nothing)
    by_pair = dict(zip(pairs, curvatures, strict=True))
    designs = [jnp.ones((conditional.rows, 1)) if f.by_row is None else f.by_row for f in features]
    rows = []
    for a, design in enumerate(designs):
        parts = [by_pair[max(a, b), min(a, b)][:, None] * other for b, other in enumerate(designs)]
        rows.append(design.T @ jnp.concatenate(parts, 1))
    order = np.argsort([at for each in features for at in each.coordinates])
    return Moments(scores[:, order], (variance + jnp.concatenate(rows))[order][:, order])
