"""Sets of cohorts that share no items with each other, so that each has a scale of its own."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from owencat.calibration.cohorts import Cohorts
from owencat.cat.responses import Responses
from owencat.cat.sampling import responses_of
from owencat.common.arrays import Flags, Integers


class LinkedSet(NamedTuple):
    """People whom shared items put on one scale."""

    names: list[str]
    """Of their cohorts. It is empty if the set is everyone."""
    responses: Responses
    cohorts: Cohorts | None


def _informative_items(responses: Responses, cohorts: Cohorts) -> Flags:
    """Cohorts × items: those that a cohort took, and on which people's scores differ."""
    long, size = responses.long(), len(responses.item_ids)
    used = np.zeros((size, int(long.scores.max(initial=0)) + 1), dtype=bool)
    used[long.items, long.scores] = True
    return np.asarray(cohorts.items_taken(long) & (used.sum(axis=1) > 1))


def _set_of(responses: Responses, cohorts: Cohorts, chosen: Integers) -> LinkedSet:
    people = np.flatnonzero(np.isin(cohorts.members, chosen))
    own = Cohorts(
        names=[cohorts.names[cohort] for cohort in chosen],
        members=np.searchsorted(chosen, cohorts.members[people]),
        sizes=cohorts.sizes[chosen],
        starts=cohorts.starts[people],
        regressed=cohorts.regressed[chosen],
    )
    return LinkedSet(own.names, responses_of(responses, people), own if own.free.any() else None)


def linked_sets(responses: Responses, cohorts: Cohorts | None) -> list[LinkedSet]:
    """Part the people wherever no chain of shared items leads from one cohort to another."""
    if cohorts is None:
        return [LinkedSet([], responses, cohorts)]
    from scipy.sparse.csgraph import connected_components

    took = sparse.csr_array(_informative_items(responses, cohorts).astype(np.float64))
    count, labels = connected_components(took @ took.T, directed=False)
    if count == 1:
        return [LinkedSet([], responses, cohorts)]
    return [_set_of(responses, cohorts, np.flatnonzero(labels == n)) for n in range(count)]
