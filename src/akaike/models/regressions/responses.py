"""Check that a regression's response is one that its family can give."""

import numpy as np

from akaike.data.checks import Checked
from akaike.densities.family import REAL
from akaike.errors import DataError, ModelError, listing
from akaike.formulas import transforms
from akaike.formulas.design import Encoder, build
from akaike.models.regressions.records import Specification


def check_response(asked: Specification, encoder: Encoder, checked: Checked) -> None:
    """Make the response if it is an expression, and check it with its offset and weights."""
    formula, family, extras = asked.formula, asked.family, asked.extras
    name, levels = formula.response, checked.batch.levels.get(formula.response)
    if formula.outcome is not None:
        values = build(encoder, formula.outcome, formula.responses, checked)[0]
        if values.shape[1] != 1:
            raise ModelError(f"The response {name} must be one column. For counts, give trials=.")
        checked.made[name] = values[:, 0]
    if "offset" in extras:
        checked.within(extras["offset"])
    if "weights" in extras:
        checked.frequencies(extras["weights"])
    if "trials" in extras:
        checked.successes(name, extras["trials"])
    elif asked.is_binary:
        _check_binary(name, levels, checked)
    elif levels is None or family.ours:
        y = checked.within(name, REAL if formula.steps else family.support)
        with np.errstate(all="ignore"):
            z, jacobian = transforms.forward(formula.steps, y, np)
        rule = f"{formula.left} must be one of the {family.support}, with a finite slope"
        checked.require(family.support.contains(z) & np.isfinite(jacobian), name, rule, y)


def _check_binary(name: str, levels: tuple | None, checked: Checked) -> None:
    """The later of two levels is a success."""
    if levels is None:
        y = checked[name]
        rule = "a binomial response is 0 or 1, or text of two levels. For counts, give trials="
        checked.require((y == 0) | (y == 1), name, rule, y)
    elif len(levels) == 1:
        raise DataError(
            f"Column {checked.model.column(name)!r} has the one level {levels[0]!r}, which could "
            "be success or failure. Recode it as 0 and 1."
        )
    elif len(levels) > 2:  # a stray level spoils only the data sets that hold it
        y = checked[name]
        pair = np.sort(np.argsort(-np.bincount(y), kind="stable")[:2])
        usual = listing(repr(levels[code]) for code in pair)
        rule = f"a binomial response has only two levels, such as {usual}"
        checked.require(np.isin(y, pair), name, rule, y)
        checked.made[name] = (y == pair[1]).astype(np.int64)
