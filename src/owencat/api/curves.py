"""The items' curves at given abilities, for a bank of one ability or of several."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from owencat.cat import curves
from owencat.cat.bank import Bank
from owencat.common.arrays import Floats, numbers
from owencat.common.errors import InputError, some


def probabilities(bank: Bank, theta: ArrayLike) -> Floats:
    """The chance of each answer: abilities × items × categories, padded with zeros.

    With several abilities, `theta` is people × abilities, here and in the functions like this one.
    """
    return _at(curves.probabilities, bank, theta)


def expected_scores(bank: Bank, theta: ArrayLike) -> Floats:
    """Each item's mean score: abilities × items. A nominal item's is of its `category_scores`."""
    return _at(curves.expected_scores, bank, theta)


def information(bank: Bank, theta: ArrayLike) -> Floats:
    """Each item's Fisher information: abilities × items.

    With several abilities, it is the information along the direction in which the item measures.
    """
    return _at(curves.information, bank, theta)


def _at(curve: Callable[[Bank, ArrayLike], Floats], bank: Bank, theta: ArrayLike) -> Floats:
    if not (abilities := bank.abilities):
        return curve(bank, theta)
    profiles = numbers("theta", theta)
    if profiles.ndim != 2 or profiles.shape[1] != len(abilities):
        raise InputError(
            f"theta must have a row for each person, of {some(abilities.names, 12)}. For the "
            "curves of one ability of a battery, use bank.dimension(name)"
        )
    shape = curve(bank, 0.0).shape[1:]
    table = np.zeros((len(profiles), len(bank), math.prod(shape[1:])))
    for number, direction in enumerate(abilities.directions):
        if len(items := np.flatnonzero(abilities.direction_of == number)):
            own = curve(bank.along_directions(items, None), profiles @ direction)
            own = np.atleast_3d(own)  # These items may have fewer categories than others.
            table[:, items, : own.shape[2]] = own
    return table.reshape(len(profiles), *shape)
