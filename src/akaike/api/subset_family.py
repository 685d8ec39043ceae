"""A model with every term, and the fits of its subsets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from akaike import show
from akaike.api.fit import Fit
from akaike.declare import bind
from akaike.declare.trace import is_unchanging
from akaike.fitting.run import Run
from akaike.problem import Solution
from akaike.selection.branch_and_bound import Counting
from akaike.selection.fitter import SubsetFitter
from akaike.selection.least_squares import LeastSquares, upper
from akaike.selection.term_restrictions import TermRestrictions
from akaike.selection.terms import FormulaTerms, Terms


class SubsetFamily:
    """The full model's fit, and the means to fit its subsets. A pickle leaves the means out."""

    def __init__(self, run: Run, terms: Terms) -> None:
        self.run, self.terms = run, terms

    def __getstate__(self) -> dict[str, Any]:
        return {"run": self.run, "terms": self.terms}

    @cached_property
    def holding(self) -> TermRestrictions:
        run, full = self.run, self.run.parts[0]
        base = run.bound.model.restrictions + run.model.restrictions
        return TermRestrictions(full, base, self.terms.fixes(full))

    @cached_property
    def lanes(self) -> SubsetFitter:
        full = self.run.parts[0]
        is_plain = isinstance(self.terms, FormulaTerms) and full.restricted.restrictions.free.all()
        is_linear = is_plain and full.engine.hints.is_linear
        kind = LeastSquares if is_linear and full.options.optimizer is None else SubsetFitter
        return kind(full, self.terms.lattice, self.holding)

    def counting(self) -> Counting | None:
        """In a ready-made regression only collinear columns lower k, and by no more in a subset."""
        full, owner = self.holding.full, self.holding.owner
        predictor, is_ours = full.info.mean_predictor, is_unchanging(full.bound.model.function)
        if not (isinstance(self.terms, FormulaTerms) and predictor and is_ours):
            return None
        columns = full.columns(0)
        design = columns[predictor.design]
        design = design[np.broadcast_to(full.info.observation.counts(columns), len(design)) > 0]
        design = design / (np.linalg.norm(design, axis=0) + 1e-300)
        # To count too many as redundant costs only time.
        rank = np.count_nonzero(np.linalg.svd(design, compute_uv=False) > 1e-6)
        widths = np.bincount(owner[owner >= 0], minlength=self.terms.lattice.size)
        return Counting(
            self.run.declared_k - int(widths.sum()), widths, design.shape[1] - int(rank)
        )

    def slices(self, work: str, count: int, numbers: int = 0) -> Iterator[slice]:
        """Yield `SubsetFitter.slices` under a progress bar."""
        with show.progress(work, count, self.run.later_progress) as advance:
            for part in self.lanes.slices(count, numbers):
                yield part
                advance(part.stop - part.start)

    def restricted(self, subset: np.ndarray, solution: Solution) -> Fit:
        """Return a subset's fit as a restriction of the full model, whose programs it shares."""
        full = self.run
        restrictions = full.model.restrictions + self.holding.held(subset)
        model = replace(full.model, name=self.terms.name(subset), restrictions=restrictions)
        run = Run(model, full.batch, full.options, full.bound)
        run.solutions[0].put(np.zeros(1, int), solution)
        return Fit(run)

    def fit(self, subset: np.ndarray, solution: Solution) -> Fit:
        """Return a subset's fit as that of its own model, which reads only its own columns."""
        if not isinstance(self.terms, FormulaTerms):
            return self.restricted(subset, solution)
        model, batch = self.terms.model(subset), self.run.batch
        bound = bind(model.unrestricted, batch, past=self.run.bound.tracer.past)
        run = Run(model, batch, self.run.options, bound)
        slots = self.terms.slots(self.run.parts[0], run.parts[0])
        root = upper(np.nan_to_num(solution.cov_factor[:, slots]).mT).mT
        point, loose = solution.point[:, slots], solution.no_se[:, slots]
        run.solutions[0].put(
            np.zeros(1, int), replace(solution, point=point, no_se=loose, cov_factor=root)
        )
        return Fit(run)
