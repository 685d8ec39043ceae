"""Find what a fitted model is a density of, and whether it is a whole one."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jax.errors import JaxRuntimeError

from akaike.declare.arguments import arguments
from akaike.declare.trace import is_unchanging
from akaike.infer.comparability.row_density import RowDensity, traced_on, unsummed
from akaike.infer.comparability.sampling import Sampling
from akaike.infer.comparability.totals import Finding, examine
from akaike.infer.comparability.ways import is_indicator
from akaike.infer.fitted import Fitted
from akaike.infer.observations import frequencies
from akaike.problem import Status
from akaike.tracing.graph import Graph
from akaike.tracing.rows import Mixing

_ROWS = 8  # that are examined in each model
_MOST_COLUMNS = 8  # that are tried as the response. Each compiles a small program
# On the logarithmic scale of a bounded parameter: a small move, and a place well inside.
_NUDGE, _INSIDE = 0.2, 3.0


class Response(NamedTuple):
    """A column that one of a model's arrays is a density of, with what was found in its rows."""

    name: str
    values: np.ndarray
    finding: Finding | None  # None for a model that is taken on trust


def telling_rows(models: Sequence[Fitted], length: int) -> np.ndarray:
    """Choose rows of every kind: each level of an indicator, extremes, and some in between."""
    columns = {
        name: each
        for model in models
        for name, each in model.bound.read.dataset(model.member(0)).items()
        if each.shape == (length,)
    }
    indicators = [each for each in columns.values() if is_indicator(each, 3)]
    rows: list[Any] = [length - 1, 0, length // 2]
    rows += [row for each in indicators for row in np.unique(each, return_index=True)[1][:3]]
    rows += [pick(each) for each in columns.values() for pick in (np.argmin, np.argmax)]
    return np.array([*dict.fromkeys([*map(int, rows), *range(min(length, _ROWS))])][:_ROWS])


class Measure:
    """One model among ``models``. A ready-made one, or one that is vouched for, is not run."""

    def __init__(self, name: str, fitted: Fitted, models: Sequence[Fitted]) -> None:
        self.name, self.fitted, self.models = name, fitted, models
        self.model, self.columns = fitted.bound.model, fitted.columns(0)
        self.is_trusted = self.model.info.observation.normalised or is_unchanging(
            self.model.function
        )
        self.sampling = Sampling.of(fitted.bound) if is_unchanging(self.model.function) else None
        self._findings: dict[tuple[int, str], tuple[Finding, RowDensity] | None] = {}

    @cached_property
    def declared(self) -> str | None:
        """The argument that the model says is its response."""
        response = self.model.info.observation.response
        if self.model.info.predictors:  # whose arguments are not the names in the data
            return response
        named = [k for k in self.columns if response in (k, self.model.column(k))]
        return named[0] if named else None

    @cached_property
    def parts(self) -> list[int]:
        """The results to examine: the arrays, or else a lone total."""
        graph = unsummed(self.fitted.own_density(0).graph)
        arrays = [at for at, value in enumerate(graph.outputs) if graph.shape(value)]
        return arrays or [0] * (len(graph.outputs) == 1)

    @property
    def is_summed(self) -> bool:
        """Whether it returns one total and has no n, so that no count of terms has been checked."""
        return bool(np.isnan(self.fitted.problem.n[self.fitted.datasets[0]]))

    @property
    def has_loose_terms(self) -> bool:
        """Whether it returns a number beside its arrays, which could hold what they lack."""
        return len(self.parts) < len(self.fitted.problem.density.shapes)

    def responses(self, likely: Collection[np.ndarray] = ()) -> list[Response]:
        """Return the response of each array that has one. The ``likely`` values are tried first."""
        if self.is_trusted:
            return [self._response(self.declared, None)] if self.declared else []
        found = (self._response_of(part, likely) for part in self.parts)
        return [each for each in found if each is not None]

    def _response_of(self, part: int, likely: Collection[np.ndarray]) -> Response | None:
        best = None
        for name in self._candidates(likely):
            finding = self._finding(part, name)
            is_expected = name == self.declared or any(self._holds(name, each) for each in likely)
            if finding is None or not finding.is_density:
                continue
            # Among several columns, a few rows of one may pass by chance.
            if is_expected or (finding.is_clear and finding.is_whole):
                return self._response(name, finding)
            if finding.is_clear and best is None:
                best = self._response(name, finding)
        return best

    def reads(self, values: np.ndarray) -> bool:
        return any(self._holds(name, values) for name in self.columns)

    def rows_in(self, values: np.ndarray) -> np.ndarray | None:
        """Say what its terms are as functions of these values, where a fault would be clear."""
        names = [name for name in self._candidates([values])[:1] if self._holds(name, values)]
        is_plain = self.fitted.solution.status[0] == Status.OK and not self.has_loose_terms
        # A column of weights that is not known as one makes a power of each density.
        is_plain &= not callable(self.model.n) or bool(self._frequencies)
        if self.is_trusted or len(self.parts) != 1 or not names or not is_plain:
            return None
        if (found := self._examined(self.parts[0], names[0])) is None:
            return None
        finding, density = found
        read = (each for name, each in density.columns.items() if name != density.name)
        # A column such as log(y) would have to change with y.
        if density.is_difference or any(is_monotone(values, each) for each in read):
            return None
        return finding.rows if density.is_faithful else None

    @cached_property
    def is_average(self) -> bool:
        """Whether it ends in a mean, or is the same on its rows as on those rows twice over."""
        layouts = self.fitted.bucket.layouts
        if self.is_trusted or not layouts.dependence(None).mixing & Mixing.POOLED:
            return False
        if _ends_in_a_mean(self.fitted.own_density(0).graph):
            return True
        if "while" in layouts.exact.operations:  # a solver could not take its times twice
            return False
        totals, by_row = [], dict(layouts.row_sets)
        for copies in (1, 2):
            columns = {
                name: np.concatenate([each[: 4 * _ROWS]] * copies) if name in by_row else each
                for name, each in self.columns.items()
            }
            if (traced := traced_on(self.fitted, columns)) is None or len(self.parts) != 1:
                return False
            totals.append(traced.run(self.fitted.entries, None)[0].sum())
        return bool(totals[0] != 0 and abs(totals[1] / totals[0] - 1) < 1e-9)

    @cached_property
    def rows_used(self) -> int | None:
        """How many rows have a term, where one array that is returned or summed shows that."""
        if is_unchanging(self.model.function):
            return len(self.columns[self.declared]) if self.declared else None
        density = self.fitted.own_density(0)
        graph, count = density.graph.pruned(), len(density.parameters)
        if len(graph.outputs) > 1:
            return None
        if shape := graph.shape(graph.outputs[0]):
            is_by_row = any(self.fitted.bucket.layouts.dependence(None).axes)
            return shape[0] if len(shape) == 1 and is_by_row else None
        from_data = graph.downstream(graph.inputs[count:])
        # What reaches the total from the data, other than through a sum, may be a row's term.
        needed, summed = set(graph.outputs), set()
        for node in reversed(graph.nodes):
            if not needed.isdisjoint(node.outputs) and not from_data.isdisjoint(node.outputs):
                if node.name == "reduce_sum":
                    summed.add(graph.shape(node.inputs[0]))
                elif any(map(graph.shape, node.inputs)):
                    return None
                else:
                    needed.update(node.inputs)
        is_by_row = not self.fitted.bucket.layouts.dependence(None).mixing & Mixing.UNKNOWN
        return next(iter(summed))[0] if is_by_row and [*map(len, summed)] == [1] else None

    @cached_property
    def _frequencies(self) -> list[str]:
        """Its columns that say how often a row counts, to itself or to any of the other models."""
        known = [each.columns(0)[name] for each in self.models if (name := _weights_of(each))]
        return [k for k in self.columns if any(self._holds(k, each) for each in known)]

    def _response(self, name: str, finding: Finding | None) -> Response:
        return Response(self.model.column(name), self.columns[name], finding)

    def _holds(self, name: str, values: np.ndarray) -> bool:
        return np.array_equal(self.columns[name], values)

    def _candidates(self, likely: Collection[np.ndarray]) -> list[str]:
        """Return the columns that could be the response, the likeliest first."""
        read = [*self.fitted.problem.density.columns, *arguments(self.model.prepare)]
        names = [k for k in dict.fromkeys(read) if k in self.columns and self.columns[k].ndim]
        if self.model.info.predictors and self.declared:
            return [self.declared]

        def rank(name: str) -> tuple[bool, ...]:
            is_likely = any(self._holds(name, each) for each in likely)
            column = self.model.column(name)
            is_shared = all(
                column in each.bound.model.column_request.required for each in self.models
            )
            is_predictor = name in arguments(self.model.info.mean) or name in self.fitted.bound.made
            return not is_likely, name != self.declared, not is_shared, is_predictor, name != "y"

        return sorted(names, key=rank)[:_MOST_COLUMNS]

    def _finding(self, part: int, name: str) -> Finding | None:
        """Return what was found. A lack counts only where nothing else could make up for it."""
        if (found := self._examined(part, name)) is None:
            return None
        finding, density = found
        is_sure = density.is_faithful and not self.has_loose_terms
        return finding if finding.is_whole or is_sure else None

    def _examined(self, part: int, name: str) -> tuple[Finding, RowDensity] | None:
        if (part, name) not in self._findings:
            rows = telling_rows(self.models, len(self.columns[name]))
            density = RowDensity(self.fitted, part, name, rows, self._frequencies)
            self._findings[part, name] = None
            if density.is_usable and np.isfinite(self.columns[name]).any():
                # The function may reject values that the data do not have.
                with suppress(JaxRuntimeError, NotImplementedError):
                    finding = examine(density, self.fitted.entries[0], self._other_parameters)
                    self._findings[part, name] = finding, density
        return self._findings[part, name]

    @cached_property
    def _other_parameters(self) -> list[np.ndarray]:
        """Entries on both sides of the estimates, by about as much as one row could tell."""
        fitted, space = self.fitted, self.fitted.space
        if not space.size:
            return []
        sizes, loose = fitted.resolved(0), fitted.solution.no_se[0]
        point = np.nan_to_num(sizes.locate(fitted.entries[0], strict=False))
        # On its bound, a parameter would have no effect however it was moved.
        is_on_bound = (loose | ~fitted.restricted.restrictions.free) & space.bounded
        point = np.where(is_on_bound, np.clip(point, -_INSIDE, _INSIDE), point)
        rows = max((len(each) for each in self.columns.values() if each.ndim), default=1)
        root = (
            np.nan_to_num(fitted.solution.cov_factor[0], posinf=0.0, neginf=0.0) * ~loose[:, None]
        )
        step = fitted.restricted.restrictions.expand(root.sum(1)) * np.sqrt(rows / space.size) / 2
        step = np.where(space.bounded, _NUDGE, np.where(step == 0, _NUDGE * point, step))
        unpinned = np.full(space.entry_count, np.nan)
        # The moves are not in line, so that two effects cannot cancel in both.
        moves = step, np.where(space.bounded, -step / 2, -step)
        return [space.natural(point + move, unpinned, sizes.low, sizes.high) for move in moves]


def _weights_of(fitted: Fitted) -> str | None:
    if is_unchanging(fitted.bound.model.function):  # known without running it
        return fitted.info.observation.weights
    return frequencies(fitted)


def _ends_in_a_mean(graph: Graph) -> bool:
    makers = {value: node for node in graph.nodes for value in node.outputs}
    last = makers.get(graph.outputs[0])
    if len(graph.outputs) > 1 or graph.shape(graph.outputs[0]) or not last or last.name != "div":
        return False
    total, divisor = makers.get(last.inputs[0]), graph.constants.get(last.inputs[1])
    if total is None or total.name != "reduce_sum" or divisor is None:
        return False
    return bool(divisor == np.prod(graph.shape(total.inputs[0])) > _ROWS)


def is_monotone(first: np.ndarray, second: np.ndarray) -> bool:
    """Say whether one column only rises, or only falls, with another."""
    if first.shape != second.shape or first.ndim != 1 or is_indicator(second, 2):
        return False
    steps = np.diff(second[np.argsort(first, kind="stable")].astype(float))
    return bool((steps >= 0).all() or (steps <= 0).all())
