"""The table of the ``top`` best subsets, from what branch and bound finds."""

import warnings

import numpy as np

from akaike import show
from akaike.errors import FitWarning, ModelError, listing
from akaike.fitting.run import unwatched
from akaike.ranking.criterion import Criterion
from akaike.ranking.order import best_first
from akaike.selection.branch_and_bound import BranchAndBound
from akaike.selection.candidates import SubsetCandidates
from akaike.selection.fitter import SubsetFitter
from akaike.selection.full_model import FullModel
from akaike.selection.lattice import distinct

# Subsets without a maximum that a warning gives as examples. Their names are long.
FAILURES_NAMED = 3


def best_subsets(
    full_model: FullModel, criterion: Criterion, top: int, progress: bool | None
) -> SubsetCandidates:
    if criterion.needs_fits:
        raise ModelError(
            "top= needs a criterion that is monotone in the likelihood and k, and "
            f"{criterion.title} depends on more. Use one such as 'aic', or leave out top= to list "
            "every subset."
        )
    fitter, n = full_model.fitter, full_model.run.n[0]

    def score(loglik: np.ndarray, k: np.ndarray) -> np.ndarray:
        return criterion(loglik, k, n)

    search = BranchAndBound(fitter, score, top, full_model.counting())
    with show.progress("Searching", None, progress) as advance:
        search.run(advance)
    table = fitter.table(_shortlist(search, fitter), unwatched)
    shortlist = SubsetCandidates.of_table(full_model, table)
    order = best_first(shortlist.scores(criterion), shortlist.sizes)

    notes = ["Only the best subsets were sought, by branch and bound. Weights are among these."]
    if not fitter.concave:
        notes.append(
            "The likelihood is not known to be concave, so the search is exact only as far as "
            "each maximum is global."
        )
    if len(search.lost):
        names = [repr(full_model.terms.name(subset)) for subset in search.lost[:FAILURES_NAMED]]
        notes.append(
            f"No maximum for some subsets, which are not ranked, such as {listing(names)}."
        )
        warnings.warn(notes[-1], FitWarning, stacklevel=4)
    best = table.take(np.sort(order[:top]))
    return SubsetCandidates.of_table(full_model, best, top, tuple(notes))


def _shortlist(search: BranchAndBound, fitter: SubsetFitter) -> np.ndarray:
    """Return the subsets to fit for the final table, in the order of their keys."""
    pieces = [search.found, search.lost]
    if not fitter.concave:
        # Add those with one term fewer, so that a subset that one of them beats starts again.
        for term, leaving in enumerate(fitter.lattice.leaving):
            with_term = search.found[search.found[:, term]]
            pieces.append(with_term & ~leaving)
    subsets = np.concatenate(pieces)
    return subsets[distinct(subsets)]
