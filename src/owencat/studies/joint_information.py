"""What items that load on several abilities can tell about one of them.

With Σ the population's covariance and J = Σᵢ Iᵢ·uᵢuᵢᵀ the items' information matrix, ability k is
left with the variance [(Σ⁻¹ + J)⁻¹]ₖₖ. The other abilities are thus estimated too, and not taken
as known. J is computed where they are most likely to be, given ability k.
"""

import numpy as np

from owencat.cat.bank import STANDARD_NORMAL, Bank
from owencat.cat.curves import information
from owencat.common.arrays import Floats

_LEAST_RATE = 1e-3
_FARTHEST = 1e5  # An item that lies beyond this tells nothing.
_CELLS = 1 << 20


def populations_of(bank: Bank) -> Floats:
    """A row of mean and SD for each of a bank's several abilities."""
    stated = None if bank.abilities is None else bank.abilities.populations
    return np.tile(STANDARD_NORMAL, (len(bank.dimensions), 1)) if stated is None else stated


def joint_information(bank: Bank, ability: int, sds: Floats, length: int) -> tuple[Floats, Floats]:
    """The precision that the items add to one ability's prior, at these SDs from its mean.

    The first result is for all the selectable items. The second is for the `length` items that
    would each, if given alone, reduce its variance most.
    """
    assert bank.abilities is not None
    usable = bank.selectable & ~(np.abs(bank.thresholds) > _FARTHEST).any(axis=1)
    if not usable.any():
        return np.zeros(len(sds)), np.zeros(len(sds))
    means, spreads = populations_of(bank).T
    prior = bank.correlations * np.outer(spreads, spreads)
    directions = bank.abilities.directions[bank.abilities.direction_of[usable]]
    covariances = directions @ prior
    variances = (covariances * directions).sum(axis=1)
    # Each item's own mixture of the abilities moves at this rate for each SD of the one ability.
    rates = covariances[:, ability] / spreads[ability]
    rates = np.where(np.abs(rates) < _LEAST_RATE, _LEAST_RATE, rates)
    along = Bank(
        bank.a[usable] * rates,
        (bank.thresholds[usable] - (directions @ means)[:, None]) / rates[:, None],
        bank.c[usable],
        bank.d[usable],
        metric=bank.metric,
        model=np.array(bank.model_names)[usable],
        category_scores=bank.category_scores[usable],
    )
    precision, added = np.linalg.inv(prior), []
    for part in np.array_split(sds, min(len(along) * len(sds) // _CELLS + 1, len(sds))):
        for each in information(along, part) / rates**2:
            falls = covariances[:, ability] ** 2 * each / (1 + each * variances)
            for items in (slice(None), np.argsort(-falls)[:length]):
                matrix = (directions[items].T * each[items]) @ directions[items]
                added.append(1 / np.linalg.inv(precision + matrix)[ability, ability])
    whole, best = np.maximum(np.reshape(added, (-1, 2)).T - spreads[ability] ** -2, 0)
    return whole, best
