"""A person who labels what `suggest` asks for, round after round."""

from collections.abc import Sequence

import torch
from torch import Tensor

from benchmarks.encoded import Encoded
from traitshot.labelling.suggestions import choose
from traitshot.methods.registry import method_named
from traitshot.model.temperature import PRIORS, covariates, inverse_temperature


def as_labelled(data: Encoded, rows: Tensor, named: bool) -> Encoded:
    """Unless all the classes are `named` in advance, a model has only those that its labels have met."""
    met = data.labels[rows].unique().tolist()
    return data if named or len(met) in (1, data.ways) else data.only(met)


def suggested_rounds(
    data: Encoded, pile: Tensor, budgets: Sequence[int], named: bool
) -> dict[int, tuple[Encoded, Tensor]]:
    """For each budget in labels per class, the classes and the rows so far. The first round has no model.

    To save time, the model that guides a round has its prior's temperature, without cross-validation.
    """
    features, rows, rounds = data.take(pile), pile[:0], {}
    for per_class in budgets:
        probabilities = labelled = None
        if len(rows):
            head = method_named("fusion").fit(task := as_labelled(data, rows, named).task(rows))
            factor = inverse_temperature(PRIORS[head.prior], covariates(head, task, 1), None, 0)
            probabilities, labelled = (factor * head.scores(features)).softmax(1), data.features["embedding"][rows]
        wanted = per_class * data.ways - len(rows)
        rows = torch.cat([rows, pile[choose(features, ~torch.isin(pile, rows), wanted, probabilities, labelled)]])
        rounds[per_class] = as_labelled(data, rows, named), rows
    return rounds
