"""Turn a user's arguments into checked objects. Readers are imported only when needed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from owencat.cat.abilities import in_order
from owencat.cat.bank import Bank
from owencat.cat.design import FARTHEST_PRIOR, PRIOR_SDS, Design, Scoring
from owencat.cat.design_checks import check_prior_sd
from owencat.cat.joint.plan import priors_of, with_bank_priors, with_default_length
from owencat.cat.responses import Responses
from owencat.cat.synthetic import BUILT_IN
from owencat.common.argument_types import TableSource
from owencat.common.arrays import Floats
from owencat.common.errors import InputError, some
from owencat.common.options import Options
from owencat.studies.options import Conditioning
from owencat.studies.populations import Population, is_distribution

if TYPE_CHECKING:
    import polars as pl


def bank_from(source: Bank | TableSource, options: dict[str, Any]) -> Bank:
    """The bank. The options for reading it are removed from `options`."""
    if isinstance(source, str) and source in BUILT_IN:
        source = BUILT_IN[source]()
    if isinstance(source, Bank) and options.keys() <= Design.model_fields.keys():
        return source
    from owencat.io.banks import BankOptions, read_bank

    reading = BankOptions.take(options)
    if options.get("pretest"):  # Pretest items seldom have parameters yet.
        reading.setdefault("keep_uncalibrated", True)
    return read_bank(source, **reading)


def design_from(options: dict[str, Any], bank: Bank, encoding: str | None = None) -> Design:
    """The design, with its tables read. Unless it gives a prior, that is the bank's population."""
    values = with_bank_priors(bank, options)
    for name in ("blueprint", "stimuli"):
        source = values.pop(name, None)
        if source is not None and not (isinstance(source, list | tuple) and not source):
            from owencat.io.blueprints import read_blueprint, read_stimuli

            read = read_blueprint if name == "blueprint" else read_stimuli
            values[name] = read(source, encoding)
    return with_default_length(bank, Design.of(values))


def conditioning_from(options: dict[str, Any]) -> Conditioning:
    """The options for plausible values, which are removed. Their columns are never items."""
    asked = Conditioning.of(Conditioning.take(options))
    if asked.columns and asked.background is None:
        from owencat.io.responses import ResponseOptions

        carried = ResponseOptions.of({"carry": options.get("carry", ())}).carry
        options["carry"] = (*carried, *asked.columns)
    return asked


def responses_from(
    source: Responses | TableSource, bank: Bank | None, options: dict[str, Any]
) -> Responses:
    """The responses. The options for reading them are removed from `options`."""
    from owencat.io.responses import ResponseOptions, read_responses

    return read_responses(source, bank, **ResponseOptions.take(options))


def bank_and_responses(
    bank: Bank | TableSource, responses: Responses | TableSource, options: dict[str, Any]
) -> tuple[Bank, Responses]:
    """Both, with `format`, `sheet` and `encoding` serving for each. Their options are removed."""
    shared: dict[str, Any] = {
        name: options[name] for name in ("format", "sheet", "encoding") if name in options
    }
    bank = bank_from(bank, options)
    options.update(shared)
    return bank, responses_from(responses, bank, options)


def ids_of(responses: Responses) -> pl.Series | None:
    """The people's own ids, if they have any."""
    return None if responses.people is None else responses.people.get_column("id", default=None)


def priors_from(
    source: TableSource | None,
    ids: pl.Series | None,
    count: int | None,
    bank: Bank,
    scoring: Scoring,
) -> tuple[Floats, Floats | None]:
    """Rows of (mean, sd), one for each person or the design's alone; and any earlier results."""
    usual = priors_of(bank, scoring)
    if source is None:
        return usual[None], None
    from owencat.io.people import read_priors

    priors, earlier = read_priors(source, ids, count, usual, bank.dimensions)
    (means, sds), (low, high) = np.moveaxis(priors, -1, 0), PRIOR_SDS
    check_prior_sd(bank, float(sds.max(initial=0)))
    if not ((np.abs(means) <= FARTHEST_PRIOR) & (sds >= low) & (sds <= high)).all():
        raise InputError(f"priors: a mean is within ±{FARTHEST_PRIOR:g}, an sd {low:g} to {high:g}")
    return priors, earlier


def seen_from(
    source: Responses | TableSource | None, bank: Bank, ids: pl.Series | None, count: int
) -> Responses | None:
    """The items that each person has seen."""
    if source is None:
        return None
    from owencat.io.people import read_seen

    return read_seen(source, bank, ids, count)


def population_from(source: Any, dimensions: Sequence[str] = ()) -> Population:
    """A named distribution, or given abilities."""
    if source is None or isinstance(source, Population):
        return source or Population()
    if is_distribution(source):
        return Population.parse(source)
    if isinstance(source, np.ndarray) and source.ndim == 1 + bool(dimensions):
        return Population.listed(source, dimensions)
    from owencat.io.people import read_abilities

    return Population.listed(read_abilities(source, dimensions), dimensions)


def truth_from(source: Bank | TableSource | None, bank: Bank, metric: object = None) -> Bank | None:
    """The bank that simulated answers follow, in the order of the one that the test believes."""
    if source is None:
        return None
    try:
        truth = bank_from(source, {"metric": metric} if metric else {})
    except InputError as error:
        try:
            truth = bank_from(source, {})  # It may state another metric of its own.
        except InputError:
            raise error from None
    if truth.ids != bank.ids:
        if absent := [name for name in bank.ids if name not in truth.positions]:
            raise InputError(f"truth lacks the items {some(absent)}")
        truth = truth.subset([truth.positions[name] for name in bank.ids])
    if differ := [bank.id_of(n) for n in np.flatnonzero(truth.categories != bank.categories)]:
        raise InputError(f"truth has another number of categories for the items {some(differ)}")
    return _on_abilities_of(bank, truth)


def _on_abilities_of(bank: Bank, truth: Bank) -> Bank:
    """The truth with the test's abilities in the same order. A battery lends it what it lacks."""
    abilities, own = bank.abilities, truth.abilities
    if abilities is None:
        if own:
            raise InputError("truth has several abilities, but the test's bank measures one")
        return truth
    if own is None:
        if not abilities.is_battery:
            raise InputError("truth has one slope an item, but the test's items have several")
        slopes = truth.a[:, None] * abilities.directions[abilities.direction_of]
    else:
        places = in_order("truth", {name: n for n, name in enumerate(own.names)}, abilities.names)
        slopes = truth.slopes[:, places]
    correlations = bank.correlations
    if own and own.stated_correlations is not None:
        correlations = own.correlations[np.ix_(places, places)]
    return truth.replace(
        a=slopes, dimensions=abilities.names, correlations=correlations, population=None
    )


def described(run: Options, *names: str) -> dict[str, Any]:
    """These options as a result can record them: data in memory only as having been given."""
    values = {name: getattr(run, name) for name in names}
    return {
        name: value if value is True else str(value) if isinstance(value, str | Path) else "given"
        for name, value in values.items()
        if value is not None and value is not False
    }
