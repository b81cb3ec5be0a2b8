"""A person's prior and earlier result, as the tables `roster` and `attempts` hold them.

One ability has a column for each number. Several have two columns of JSON, which are keyed by the
abilities' names and hold only what is the person's own. Only reports use the earlier result's
standard errors, which are a list in JSON.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from owencat.api.adaptive_test import AdaptiveTest
from owencat.cat.design_checks import checked_start
from owencat.common.arrays import Floats
from owencat.common.errors import InputError
from owencat.server.bodies import StartBody

PRIOR_COLUMNS = ("prior_mean", "prior_sd", "earlier", "dimension_priors", "dimension_earlier")


def prior_columns(test: AdaptiveTest, prior: Any, earlier: Any, se: Any = None) -> dict[str, Any]:
    """The columns for a mean and SD, any earlier theta and its SE, or lists of those by ability."""
    errors = se if isinstance(se, list) else [se]
    stated = json.dumps(errors) if any(errors) else None
    return _start_columns(test, prior, earlier) | {"earlier_se": stated}


def _start_columns(test: AdaptiveTest, prior: Any, earlier: Any) -> dict[str, Any]:
    names = test.bank.dimensions
    if not names:
        return dict(zip(PRIOR_COLUMNS, (*prior, earlier, None, None), strict=True))
    each = zip(names, prior, test.engine.priors.tolist(), strict=True)
    priors = {name: own for name, own, usual in each if list(own) != usual}
    thetas = {n: theta for n, theta in zip(names, earlier or (), strict=False) if theta is not None}
    texts = (json.dumps(own) if own else None for own in (priors, thetas))
    return dict(zip(PRIOR_COLUMNS, (*test.design.prior, None, *texts), strict=True))


def requested_prior(test: AdaptiveTest, body: StartBody) -> dict[str, Any]:
    """The columns for what a request to start says of the person."""
    if test.bank.dimensions:
        asked = {"prior": body.prior, "earlier": body.earlier, "seed": 0, "examinee": 0, "seen": ()}
        start = checked_start(test.engine, asked)
        return prior_columns(test, start.prior, start.earlier)
    if isinstance(body.prior, list | dict) or isinstance(body.earlier, list | dict):
        raise InputError("This test has one ability, so prior is [mean, sd] and earlier a number.")
    return prior_columns(test, body.prior or test.design.prior, body.earlier)


def stored_prior(test: AdaptiveTest, row: Mapping[str, Any]) -> tuple[Any, Any]:
    """A row's prior and earlier result, as `AdaptiveTest.start` takes them."""
    names = test.bank.dimensions
    if not names:
        return (row["prior_mean"], row["prior_sd"]), row["earlier"]
    priors = json.loads(row["dimension_priors"] or "{}")
    thetas = json.loads(row["dimension_earlier"] or "{}")
    usual = zip(names, test.engine.priors.tolist(), strict=True)
    earlier = [thetas.get(name) for name in names] if thetas else None
    return [priors.get(name, prior) for name, prior in usual], earlier


def prior_arrays(test: AdaptiveTest, row: Mapping[str, Any]) -> tuple[Floats, Floats]:
    """The same as arrays, with a row for each ability and NaN for no earlier result."""
    prior, earlier = stored_prior(test, row)
    priors = np.atleast_2d(prior)
    return priors, np.broadcast_to(np.array(earlier, dtype=float), len(priors))


def earlier_results(
    test: AdaptiveTest, row: Mapping[str, Any]
) -> list[tuple[float | None, float | None]]:
    """The theta and SE of a row's earlier result on each ability, with None for what it lacks."""
    earlier, blank = stored_prior(test, row)[1], [None] * max(len(test.bank.dimensions), 1)
    thetas = (earlier or blank) if test.bank.dimensions else [earlier]
    errors = json.loads(row["earlier_se"]) if row["earlier_se"] else blank
    return list(zip(thetas, errors, strict=True))
