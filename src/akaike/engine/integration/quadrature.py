"""The integral of each cluster, and the means over its nodes that make its derivatives.

Nodes are visited in loops, a few at a time, so memory does not grow with the rule, and one compiled
program serves all rules. With one tier, each peak of a group gets a rule of its own, and the share
of the integrand that the peaks' matches give it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import logsumexp

from akaike.engine.integration.conditional import Conditional, product
from akaike.engine.integration.modes import Mode, Peak, find_modes, pulled
from akaike.engine.integration.rules import is_random, ladders

# In log-likelihood: how closely two rungs must agree. The finer one is used, and is mostly far
# better. With random nodes it is only about twice as good.
TOLERANCE, TOLERANCE_OF_DRAWS = 0.003, 0.06
# To probe a flat direction, rungs must agree this closely, as long as the finer one has no more
# than so many rows x nodes.
_PRECISE_TOLERANCE, _PRECISE_WORK = 3e-6, 5e5
# Matched draws err by at most about this share of the standard error of independent ones.
_GAIN_OF_MATCHING = 0.5


class Integral(NamedTuple):
    """The log of each cluster's integral on some rung, and the estimated error of their total."""

    values: jax.Array
    error: jax.Array
    rung: jax.Array


class Path(NamedTuple):
    """The nodes at which the tiers so far stand.

    Attributes:
        shifts: For each tier, groups x its size: how far that is from the centres.
        active: For each tier, rows x nodes x the active numbers.
        added: Rows x nodes x random channels.
        numbers: Groups x nodes x the size of the latest tier.
    """

    shifts: tuple[jax.Array, ...] = ()
    active: tuple[jax.Array, ...] = ()
    added: Any = 0.0
    numbers: Any = None


class Quadrature:
    """The integral at one point."""

    def __init__(self, conditional: Conditional) -> None:
        self.conditional, self.tiers = conditional, conditional.tiers
        self.ladders = ladders(self.tiers, conditional.rows)
        self.slopes = [conditional.slopes(tier) for tier in range(len(self.tiers))]
        self.modes: Mode = find_modes(conditional)
        self.tolerance = TOLERANCE_OF_DRAWS if any(map(is_random, self.tiers)) else TOLERANCE
        self.has_shares = len(self.tiers) == 1 and len(self.modes.laplace) > 1
        self.peak_count = (self.modes.laplace > -jnp.inf).sum(0).max() if self.has_shares else 1

    def over_nodes(self, tier: int, path: Path, rung: Any, visit: Any, sums: Any) -> Any:
        """Fold ``visit(path, groups x nodes log weights, sums)`` over a tier's nodes."""
        ladder, conditional = self.ladders[tier], self.conditional
        first, end = jnp.asarray(ladder.firsts)[rung], jnp.asarray(ladder.firsts)[rung + 1]

        def at_chunk(count: jax.Array, sums: Any) -> Any:
            which, chunk = (
                (count // (end - first), count % (end - first)) if self.has_shares else (0, count)
            )
            peak = Peak(*(each[which] for each in self.modes.peaks[tier]))
            nodes = jnp.asarray(ladder.nodes)[first + chunk]
            shift = product(nodes[None], peak.root.mT)
            if tier:
                shift -= pulled(conditional, tier, peak, path.shifts)[:, None]
            numbers = peak.centre[:, None] + shift
            log_weights = jnp.asarray(ladder.log_weights)[first + chunk] + peak.log_volume[:, None]
            log_weights -= 0.5 * jnp.square(numbers).sum(-1)
            if self.has_shares:
                log_weights += self._log_share(which, numbers)
            active = conditional.active(tier, numbers)
            added = path.added + conditional.added(self.slopes[tier], active)
            further = Path((*path.shifts, shift[:, 0]), (*path.active, active), added, numbers)
            return visit(further, log_weights, sums)

        return lax.fori_loop(0, self.peak_count * (end - first), at_chunk, sums)

    def _log_share(self, which: Any, numbers: jax.Array) -> jax.Array:
        """Return the share of one peak at groups x nodes, among the matches of all."""

        def among_several() -> jax.Array:
            peak, mass = self.modes.peaks[0], self.modes.laplace
            rest = numbers - peak.centre[:, :, None]
            squares = jnp.zeros(())
            for at in reversed(range(rest.shape[-1])):  # the roots are upper triangular
                node = rest[..., at] / peak.root[:, :, None, at, at]
                rest -= node[..., None] * peak.root[:, :, None, :, at]
                squares += node * node
            heights = (mass - peak.log_volume)[..., None] - 0.5 * squares
            heights = jnp.where(mass[..., None] > -jnp.inf, heights, -jnp.inf)
            return heights[which] - logsumexp(heights, 0)

        return lax.cond(self.peak_count > 1, among_several, lambda: jnp.zeros(numbers.shape[:2]))

    def at_nodes(self, tier: int, path: Path, rung: Any) -> jax.Array:
        """Return groups x nodes: the log-likelihood of each group's rows, given its path."""
        if tier + 1 == len(self.tiers):
            return self.conditional.of_groups(tier, self.conditional.values(path.added))
        return self.conditional.of_parents(tier + 1, self.totals(tier + 1, path, rung)[0])[:, None]

    def totals(self, tier: int, path: Path, rung: Any) -> tuple[jax.Array, jax.Array]:
        """Return the log of each group's integral, and the sum of its nodes' squared shares."""

        def visit(path: Path, log_weights: jax.Array, sums: Any) -> Any:
            top, total, squares = sums
            logs = possible(self.at_nodes(tier, path, rung) + log_weights)
            new_top = jnp.maximum(top, logs.max(1))
            shares, scale = jnp.exp(logs - new_top[:, None]), jnp.exp(top - new_top)
            squares = squares * scale * scale + jnp.square(shares).sum(1)
            return new_top, total * scale + shares.sum(1), squares

        zeros = jnp.zeros(self.tiers[tier].count)
        lowest = zeros + jnp.finfo(float).min
        top, total, squares = self.over_nodes(tier, path, rung, visit, (lowest, zeros, zeros))
        return top + jnp.log(total), squares / jnp.square(total)

    def refined(
        self, weights: Any, is_precise: Any, lowest: Any = 0, enough: Any = 0.0
    ) -> Integral:
        """Climb the ladder from above its ``lowest`` rung, until the error is tolerable.

        An error below ``enough`` always is.
        """
        draws, rungs = jnp.asarray(self.ladders[0].draws), self.ladders[0].rungs
        nodes = np.prod([np.diff(each.firsts) * each.nodes.shape[1] for each in self.ladders], 0)
        affordable = int((nodes * float(self.conditional.rows) <= _PRECISE_WORK).sum())

        def is_rough(last: Integral) -> jax.Array:
            goes_on = is_precise & (last.rung + 1 < affordable)
            tolerance = jnp.maximum(jnp.where(goes_on, _PRECISE_TOLERANCE, self.tolerance), enough)
            return (last.rung <= lowest) | ((last.error > tolerance) & (last.rung + 1 < rungs))

        def finer(last: Integral) -> Integral:
            values, squares = self.totals(0, Path(), last.rung + 1)
            changes = jnp.where(weights > 0, weights * (values - last.values), 0.0)
            # Changes of opposite signs would hide each other in their sum.
            error = jnp.maximum(jnp.abs(changes.sum()), jnp.linalg.norm(changes))
            if is_random(self.tiers[0]):
                variances = jnp.maximum(squares - 1 / draws[last.rung + 1], 0.0)
                error = jnp.maximum(error, _GAIN_OF_MATCHING * jnp.sqrt(weights @ variances))
            return Integral(values, error, last.rung + 1)

        lowest = jnp.asarray(lowest, int)
        first = Integral(jnp.zeros(self.tiers[0].count), jnp.zeros(()), lowest - 1)
        found = lax.while_loop(is_rough, finer, first)
        laplace = self.modes.laplace
        values = jnp.where(laplace[0] > -jnp.inf, found.values, laplace[0])
        if self.has_shares:
            return found._replace(values=values)
        # With several tiers, further peaks are seen but not integrated.
        missed = jnp.where(weights > 0, weights * (logsumexp(laplace, 0) - laplace[0]), 0.0)
        return Integral(values, found.error + missed.sum(), found.rung)


def possible(logs: jax.Array) -> jax.Array:
    """A node at which the function is undefined, as where it overflows, adds nothing."""
    return jnp.where(jnp.isnan(logs), -jnp.inf, logs)
