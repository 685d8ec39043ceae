"""Checks of what users pass to the calls and to their results."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

from akaike.api.fit import Fit
from akaike.declare import Model
from akaike.errors import ModelError
from akaike.fitting.comparable import check_names
from akaike.fitting.one_fit import SolvedFit
from akaike.selection.request import Subsets

_CURES = {
    Fit: "Compare either models or finished fits, not both.",
    Subsets: "Pass ak.subsets(...) to ak.compare on its own, outside any list.",
    list: "Pass one flat list of models to ak.compare, or one model to ak.fit.",
}


def checked_model(model: Any) -> Model:
    if isinstance(model, Model):
        return model
    if type(model) in _CURES:
        cure = _CURES[type(model)]
    elif callable(model):
        cure = "Declare it with @ak.model."
    else:
        cure = "The model comes first, then the data."
    raise ModelError(f"A model is needed, not a {type(model).__name__}. {cure}")


def named(models: Any) -> list[Any]:
    """Return the models or fits as a list, under the names that they are to have."""
    if isinstance(models, Mapping):
        items = [_renamed(item, str(name)) for name, item in models.items()]
    else:
        items = list(models) if isinstance(models, Iterable) else [models]
    items = [item if isinstance(item, Fit) else checked_model(item) for item in items]
    counts = Counter(item.name for item in items)
    items = [_with_groups_in_name(item) if counts[item.name] > 1 else item for item in items]
    check_names([item.name for item in items])
    return items


def _with_groups_in_name(item: Any) -> Any:
    """`Model.per` keeps a model's name, which will not do beside the model without it."""
    record = item._record if isinstance(item, Fit) else None
    model = record.run.model if isinstance(record, SolvedFit) else item
    if not isinstance(model, Model) or (group := model.info.unit.group) is None:
        return item
    return _renamed(item, f"{item.name} per {model.column(group)}")


def _renamed(item: Any, name: str) -> Any:
    if not isinstance(item, Fit):
        return checked_model(item).named(name)
    item = copy(item)
    item.name = name
    return item
