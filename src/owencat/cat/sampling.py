"""A sample of the people, for statistics that would cost too much on everyone."""

from dataclasses import replace

import numpy as np

from owencat.cat.responses import Responses
from owencat.common.arrays import Integers


def pick_people(count: int, size: int, seed: int) -> Integers:
    """The places of `size` people among `count`, in rising order."""
    return np.sort(np.random.default_rng(seed).choice(count, size, replace=False))


def responses_of(responses: Responses, picks: Integers) -> Responses:
    """Those of the people at these places, who keep their ids."""
    import polars as pl

    people = pl.DataFrame() if responses.people is None else responses.people[picks]
    if "id" not in people.columns:
        people = pl.DataFrame({"id": (picks + 1).astype(str)}).hstack(people.get_columns())
    weights = None if responses.weights is None else responses.weights[picks]
    part = replace(responses, people=people, weights=weights)
    if responses.starts is None:
        return replace(part, scores=responses.scores[picks])
    counts = np.diff(responses.starts)[picks]
    starts = np.append(0, np.cumsum(counts))
    places = np.arange(starts[-1]) + np.repeat(responses.starts[picks] - starts[:-1], counts)
    return replace(
        part, items=responses.items[places], scores=responses.scores[places], starts=starts
    )
