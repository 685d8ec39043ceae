"""The powers of a normal regression on a formula, for which `screening` has found the cure needed.

Each data set has an `Expansion` of its own, so they are solved one at a time.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from akaike.declare import Model
from akaike.formulas.powers.basis import Basis
from akaike.formulas.powers.designs import Expansion
from akaike.formulas.transforms import Steps
from akaike.models.closed_form import Chunk, Closed, Columns
from akaike.models.conditioning.reconditioned import reconditioned
from akaike.models.conditioning.solving import maximum_in_basis
from akaike.models.linear import LinearDesign
from akaike.problem import Problem, Restrictions, Solution, SolverHints, Tasks


class FormulaPowers(NamedTuple):
    """The `Conditioning` of a regression whose design has lost digits to rounding.

    Attributes:
        powers: Coefficients x inputs: the power of each input in each column of the design.
        inputs: The arguments that hold the columns which the formula's terms read.
        steps: The transform of the response.
    """

    powers: np.ndarray
    inputs: tuple[str, ...]
    steps: Steps

    def expansion(self, columns: Columns) -> Expansion:
        x = np.array([columns[name] for name in self.inputs], float)
        return Expansion(columns["design"], x, self.powers)

    def cancels(self, columns: Columns) -> bool:
        return True

    def rebased(self, model: Model, columns: Columns, held: Restrictions) -> Model:
        expansion = self.expansion(columns)
        (made,) = (each for each in model.info.made_columns if each.name == "design")
        basis = expansion.basis(held)
        dataset = int(columns["dataset"][0]) if "dataset" in columns else 0

        def curves(**new: np.ndarray) -> np.ndarray:
            new = {name: expansion.divisible(i, new[name]) for i, name in enumerate(self.inputs)}
            design = made.make(new, dataset)
            x = np.array(np.broadcast_arrays(*new.values()), float).reshape(len(new), -1)
            return expansion.new_curves(basis, design, x)

        hints = LinearDesign(self.steps, expansion.inflation_of(basis))
        return reconditioned(model, curves, self.inputs, hints)


@dataclass(frozen=True, eq=False)
class FormulaPowersHints(SolverHints):
    """The closed form of such a regression."""

    powers: FormulaPowers
    concave = True

    def exact(self, problem: Problem, tasks: Tasks) -> Solution:
        solution = Solution.empty(len(tasks.dataset), problem.space.size)
        for dataset in np.unique(tasks.dataset).tolist():
            chosen = np.flatnonzero(tasks.dataset == dataset)
            solver = _OneDataSet(self.powers.expansion(problem.dataset(dataset)), self.powers.steps)
            solved = solver.exact(problem, _some_of(tasks, chosen, problem.space.size))
            assert solved is not None
            solution.put(chosen, solved)
        return solution


def _some_of(tasks: Tasks, chosen: np.ndarray, slots: int) -> Tasks:
    shape, weights = (len(tasks.dataset), slots), tasks.weights
    held = Restrictions(*(np.broadcast_to(each, shape)[chosen] for each in tasks.restrictions))
    return Tasks(tasks.dataset[chosen], held, weights and (lambda some: weights(chosen[some])))


@dataclass(frozen=True, eq=False)
class _OneDataSet(Closed):
    expansion: Expansion
    steps: Steps

    def maximum(self, problem: Problem, chunk: Chunk) -> Solution:
        linear = LinearDesign(self.steps, self.expansion.error_inflation)
        columns = {**chunk.columns, "design": self.expansion.columns[None]}
        factor = linear.factor(columns, chunk.weights)
        return maximum_in_basis(problem, chunk, factor, self._basis(chunk.held))

    def _basis(self, held: Restrictions) -> Basis:
        """Eliminate once for each distinct restriction. Replicates all have the same."""
        numbers = np.hstack([held.source, np.nan_to_num(held.pinned)])
        _, firsts, copies = np.unique(numbers, axis=0, return_index=True, return_inverse=True)
        bases = [self.expansion.basis(held.take(first)) for first in firsts]
        return Basis(*(np.concatenate(parts)[copies.ravel()] for parts in zip(*bases, strict=True)))
