"""Footnotes on rankings that the errors of integrals over random effects could reverse."""

import numpy as np

from akaike.errors import counted, listing
from akaike.fitting.run import MOST_ERRORS
from akaike.ranking.many_data_sets import Rankings
from akaike.ranking.one_data_set import Ranking
from akaike.ranking.order import best_first

_MOST_NAMED = 3  # pairs or data sets in a footnote: few enough to read
# In score. A smaller error is no more than that of any maximum, and leaves two models tied.
_NEGLIGIBLE = 1e-6
_CAUSE = "The error of the integrals over random effects (see loglik_error) could"


def _could_close(gap: np.ndarray, slack: np.ndarray) -> np.ndarray:
    return (gap < slack) & (slack > _NEGLIGIBLE)


def among_models(ranking: Ranking, shown: int) -> list[str]:
    """Return a footnote if one of the first models could change places with the next.

    If any two models could, then so could two neighbours between them.
    """
    ranked = int(np.isfinite(ranking.score).sum())
    count = min(shown + 1, MOST_ERRORS, ranked)
    if count < 2 or not (errors := ranking.candidates.errors(ranking.order[:count])).any():
        return []
    figures = ranking.loglik[:count], ranking.k[:count], ranking.candidates.n
    slack = ranking.criterion.slack(*figures, errors)
    is_close = _could_close(np.diff(ranking.score[:count]), slack[:-1] + slack[1:])
    close = np.flatnonzero(is_close).tolist()
    if not close:
        return []
    names = ranking.best_names(count)
    pairs = "; and of ".join(f"{names[at]} and {names[at + 1]}" for at in close[:_MOST_NAMED])
    if unnamed := len(close[_MOST_NAMED:]):
        pairs += f"; and of {counted(unnamed, 'more pair')}"
    scope = f" Only the best {count} models were examined." if count < min(shown, ranked) else ""
    return [f"{_CAUSE} reverse the order of {pairs}.{scope}"]


def among_data_sets(rankings: Rankings) -> list[str]:
    """Return a footnote if another model could win some data set. The closest are examined."""
    runs = [model.run for model in rankings.fits]
    if len(runs) < 2 or not any(run.model.is_mixed for run in runs):
        return []
    behind = np.take_along_axis(rankings.delta, best_first(rankings.score, rankings.k), 1)[:, 1]
    contested = np.flatnonzero(np.isfinite(behind))
    closest = np.sort(contested[np.argsort(behind[contested], kind="stable")[:MOST_ERRORS]])
    errors = np.column_stack([run.errors(closest) for run in runs])
    figures = rankings.loglik[closest], rankings.k[closest], rankings.n[closest, None]
    slack = rankings.criterion.slack(*figures, errors)
    is_winner = rankings.winner[closest, None] == np.arange(len(runs))
    is_close = _could_close(rankings.delta[closest], slack + slack[is_winner][:, None])
    open_ones = closest[(is_close & ~is_winner).any(1)].tolist()
    if not open_ones:
        return []
    keys = [rankings.keys[dataset] for dataset in open_ones]
    scope = f" Only the closest {len(closest)} were examined." * (len(closest) < len(contested))
    where = f"{counted(len(keys), rankings.unit)}: {listing(keys, _MOST_NAMED)}"
    return [f"{_CAUSE} change the winner of {where}.{scope}"]
