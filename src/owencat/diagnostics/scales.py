"""The items that add up to one total score: a whole bank, or one ability of a battery."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from owencat.cat.bank import Bank, Normal
from owencat.cat.curves import turned_round
from owencat.cat.responses import Responses, without_answers
from owencat.cat.unordered import CATEGORY_POINTS, stated_texts
from owencat.common.arrays import Floats, Integers
from owencat.diagnostics.common_items import HIGHEST_TOTAL, CommonItems
from owencat.diagnostics.posteriors import Posteriors


@dataclass(frozen=True, eq=False)
class Scale:
    """A bank of one ability, the answers to it in the long form, and their people's population."""

    bank: Bank
    answers: Responses
    population: Normal
    priors: Floats | None
    """A row of (mean, sd) for each person, if they come from several populations."""
    places: Integers
    """Of its items in the whole bank."""
    name: str | None = None
    """Of its ability, in a battery."""

    @cached_property
    def posteriors(self) -> Posteriors:
        """From these items alone."""
        return Posteriors(self.bank, self.answers, *self.population, self.priors)

    @cached_property
    def common(self) -> CommonItems:
        """The totals, in which reverse-worded items count backwards."""
        bank, items, scores = self.bank, self.answers.items, self.answers.scores
        if not (turned := bank.reverse_worded).any():
            return CommonItems(self.posteriors)
        scores = np.where(turned[items], bank.categories[items] - 1 - scores, scores)
        answers = replace(self.answers, scores=scores.astype(np.int8))
        points = {CATEGORY_POINTS: np.where(turned, "", stated_texts(bank, CATEGORY_POINTS))}
        upright = turned_round(bank).replace(attributes=points)
        return CommonItems(Posteriors(upright, answers, *self.population, self.priors))

    @cached_property
    def reliability(self) -> float:
        """The empirical reliability of EAP scores from these items alone."""
        if self.priors is None:
            return self.posteriors.reliability()
        # Scores do not use a person's group or start, so those must not raise the reliability.
        return Posteriors(self.bank, self.answers, *self.population).reliability()

    @property
    def note(self) -> str | None:
        """What is left out for want of comparable totals."""
        common = self.common
        if common.why_not_comparable:
            which = "S-X², alpha and item-rest correlations"
            if common.is_fixed_form:
                which = "S-X² and alpha"
            return f"{which} are not computed: {common.why_not_comparable}."
        if common.highest_total > HIGHEST_TOTAL:
            return f"S-X² is not computed for a test of over {HIGHEST_TOTAL:,} points."
        if (common.weights == common.posteriors.weights).all() and common.items.all():
            return None
        if self.name is not None:
            return "S-X² and alpha use only the people who answered all the common items."
        return (
            f"S-X² and alpha use the total on {common.items.sum():,} common items, from the "
            f"{common.weights.sum():,.0f} people who answered them all."
        )


def scales_of(battery: Bank, answers: Responses, priors: Floats | None) -> list[Scale]:
    """A scale for each ability of a battery that somebody answered."""
    assert battery.abilities is not None
    homes, scales = battery.abilities.home_of, []
    home_of_answer = homes[answers.items]
    for place, name in enumerate(battery.dimensions):
        if (others := home_of_answer != place).all():
            continue
        bank, own = battery.dimension(name), without_answers(answers, others)
        places = np.flatnonzero(homes == place)
        items = (np.cumsum(homes == place, dtype=np.int32) - 1)[own.items]
        own = replace(own, item_ids=bank.ids, items=items)
        own_priors = None if priors is None else priors[:, place]
        scales.append(Scale(bank, own, bank.usual_prior, own_priors, places, name))
    return scales
