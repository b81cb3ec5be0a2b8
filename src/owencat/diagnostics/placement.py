"""Items of a battery that belong to another ability than the one they were put in."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import special

from owencat.diagnostics.item_fit import FEWEST_ANSWERS, ItemFit
from owencat.diagnostics.posteriors import FALSE_ALARMS, ratio
from owencat.diagnostics.sites import Sites, populations_of

_LEAST_SLOPE = 0.4  # in logits for each SD of the other ability


def misplaced_items(sites: Sites, fit: ItemFit) -> Iterator[tuple[int, int]]:
    """Yield the place of each such item, and that of the ability which it follows.

    Each item is given a slope on a second ability, by one step of Fisher's scoring. It is misplaced
    if that slope is beyond chance, and steeper than what is left of its own.
    """
    bank, posteriors = sites.bank, sites.posteriors
    assert bank.abilities is not None
    sds, links = populations_of(bank)[:, 1], sites.along(sites.covariances)
    critical = -special.ndtri(FALSE_ALARMS / (2 * len(bank) * max(len(sds) - 1, 1)))
    for item, home in enumerate(bank.abilities.home_of.tolist()):
        answers = np.concatenate([places for _, places in posteriors.answers_to(item)])
        own: NDArray[np.intp] = posteriors.people[answers]
        weights = posteriors.weights[own]
        if weights.sum() < FEWEST_ANSWERS:
            continue
        residuals, squares, trends, variances = fit.residuals[answers].T * weights
        trends /= np.sqrt(posteriors.variance[own])
        theta = sites.means[sites.people[own]]
        theta = theta - variances @ theta / variances.sum()
        # Each of the other abilities, less the part that the item's own ability predicts.
        overlap = (variances * theta[:, home]) @ theta
        shared = np.nan_to_num(ratio(overlap, overlap[home]))
        apart = (theta - np.outer(theta[:, home], shared)) ** 2
        scores = residuals @ theta + trends @ links[own]
        scores -= shared * scores[home]
        slopes = np.nan_to_num(ratio(scores, variances @ apart))
        z = np.nan_to_num(ratio(scores, np.sqrt(np.maximum(variances @ apart, squares @ apart))))
        left = (-trends.sum() / variances.sum() - slopes * shared) * sds[home]
        steeper = np.abs(slopes * sds) > np.maximum(np.abs(left), _LEAST_SLOPE)
        if (evidence := np.abs(z) * steeper).max() > critical:
            yield item, int(evidence.argmax())
