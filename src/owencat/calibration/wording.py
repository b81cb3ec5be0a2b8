"""Reverse-worded items: which they are, and so which end of each ability is the high one.

The answers show which items run against each other, but a mirrored scale fits them just as well.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from owencat.calibration.cohorts import Cohorts
from owencat.calibration.fit import Fit
from owencat.calibration.setup import Calibrating, Layout, lay_out
from owencat.cat.abilities import signed_lengths
from owencat.cat.bank import MOST_CATEGORIES, REVERSE_WORDED, Bank, Normal
from owencat.cat.merging import with_attributes
from owencat.cat.responses import Responses
from owencat.common.arrays import Flags, Floats
from owencat.common.errors import InputError, notice, some, without_notices
from owencat.diagnostics.item_errors import has_one_slope
from owencat.models import NOMINAL, graded

Fitter = Callable[[Responses, Calibrating, Bank | None, Cohorts | None], Fit]
"""`fit`, or its like for several abilities."""

_CLEAR = 0.3  # as a slope at D = 1, in SDs of the population
_CHANCE = 4.0  # Over the root of its answers, this is about two standard errors of a flat slope.
_ONE_SLOPE = ("rasch", "1pl")


def _standard_slopes(bank: Bank) -> Floats:
    """Items × abilities, in logits for each SD of the population. A nominal item has no sign."""
    stated = bank.abilities.populations if bank.abilities else None
    sds = bank.usual_prior.sd if stated is None else stated[:, 1]
    return np.asarray(bank.slopes * sds * float(bank.metric) * (bank.model != NOMINAL)[:, None])


def _votes(bank: Bank) -> Floats:
    """Items × abilities: the signs of the slopes that are clearly not 0."""
    slopes = _standard_slopes(bank)
    return np.asarray(np.sign(slopes) * (np.abs(slopes) > _CLEAR))


def _among(bank: Bank, ids: Collection[str]) -> Flags:
    return np.array([name in ids for name in bank.ids])


@dataclass(frozen=True)
class Wording:
    """What the user's tables say of the items."""

    marked: frozenset[str] = frozenset()
    """Those that have yes under `reverse_worded`."""
    scored_backward: frozenset[str] = frozenset()
    """Those that have yes under `reverse`, and whose answers may or may not be scored so yet."""
    ratings: frozenset[str] = frozenset()
    """Those whose type is rating. Even with only two options, they have no key to be wrong."""

    def unreversed(self, bank: Bank) -> frozenset[str]:
        """The items of `scored_backward`, if they run against the others and so were not."""
        votes, backward = _votes(bank), _among(bank, self.scored_backward)
        others = np.where(_among(bank, self.marked), -1, 1) * ~backward
        return self.scored_backward if (backward @ votes) @ (others @ votes) < 0 else frozenset()

    def meant(self, bank: Bank) -> Flags:
        """The items whose slopes are meant to be negative.

        If marked items and others all run one way, the marked ones' answers have been recoded.
        """
        votes, marked = _votes(bank), _among(bank, self.marked | self.unreversed(bank))
        is_one_way = np.abs(votes.sum(axis=0)) == np.abs(votes).sum(axis=0)
        is_recoded = is_one_way & votes[~marked].any(axis=0)
        return np.asarray(marked & ~(votes.any(axis=1) & ~votes[:, ~is_recoded].any(axis=1)))

    def _has_no_key(self, bank: Bank) -> Flags:
        return np.asarray((bank.categories > 2) | _among(bank, self.ratings))

    def oriented(self, found: Fit, anchor: Bank | None) -> Fit:
        """With each ability's high end where most of its items point, unless anchors fix it.

        Those that are meant to be negative count the other way. In a tie, the first item decides.
        """
        bank = found.bank
        if found.options.leanings_of(
            np.array(bank.ids)[bank.model == NOMINAL].tolist(), MOST_CATEGORIES
        ).any():
            return found  # The keys of nominal items have settled it.
        votes = _votes(bank) * np.where(self.meant(bank), -1, 1)[:, None]
        firsts = votes[np.abs(votes).argmax(axis=0), np.arange(votes.shape[1])]
        is_wrong = 2 * votes.sum(axis=0) + firsts < 0
        if anchor:
            held = _among(bank, np.array(anchor.ids)[anchor.a != 0])
            is_wrong &= ~bank.slopes[held].any(axis=0)
        return mirrored(found, np.where(is_wrong, -1.0, 1.0)) if is_wrong.any() else found

    def fit(
        self,
        fitter: Fitter,
        responses: Responses,
        options: Calibrating,
        anchor: Bank | None,
        cohorts: Cohorts | None,
    ) -> Fit:
        """Calibrate, with each ability the right way up.

        A slope that is fixed or shared cannot turn negative by itself. So reverse-worded items of
        such a model are fitted with their scores in the opposite order, and then turned back.
        """
        backward: set[str] = set()
        upright = anchor
        if anchor and has_one_slope(anchor):
            is_backward = anchor.reverse_worded & (anchor.c == 0) & (anchor.d == 1)
            backward, upright = set(np.array(anchor.ids)[is_backward]), _turned(anchor, is_backward)
        models = {options.model, *options.item_models.values()}
        has_shared = models & {*_ONE_SLOPE} or (anchor and has_one_slope(anchor))
        may_run_backward = backward or self != Wording() or responses.scores.max(initial=0) > 1
        if not (has_shared and may_run_backward):
            return self.oriented(fitter(responses, options, anchor, cohorts), anchor)
        layout = lay_out(responses, options, upright)
        backward |= self._running_backward(fitter, layout, responses, options, anchor, cohorts)
        if not backward:
            return self.oriented(fitter(responses, options, anchor, cohorts), anchor)

        tops = dict(zip(layout.ids, layout.tops.tolist(), strict=True))
        if anchor:
            tops |= {layout.ids[n]: _top_of(anchor, layout.ids[n]) for n in layout.anchored}
        tops = {name: top for name, top in tops.items() if name in backward}
        categories = options.categories | {name: top + 1 for name, top in tops.items()}
        settings = options.model_copy(update={"categories": categories})
        found = fitter(_counted_backward(responses, tops), settings, upright, cohorts)
        found = replace(
            found,
            bank=_turned(found.bank, _among(found.bank, backward)),
            responses=_counted_backward(found.responses, tops),
            options=options,
            empty=layout.empty,
        )
        return self.oriented(found, anchor)

    def _running_backward(
        self,
        fitter: Fitter,
        layout: Layout,
        responses: Responses,
        options: Calibrating,
        anchor: Bank | None,
        cohorts: Cohorts | None,
    ) -> set[str]:
        """The reverse-worded items of a one-slope model, by a calibration with free slopes."""
        items = [n for n in layout.fitted if layout.models[n] in _ONE_SLOPE]
        ids = [layout.ids[n] for n in items]
        if not ids:
            return set()
        models = layout.estimated_models | dict.fromkeys(ids, graded.MODEL.name)
        changes = {"item_models": models, "item_priors": "weak", "standard_errors": False}
        try:
            with without_notices():
                free = fitter(responses, options.model_copy(update=changes), anchor, cohorts)
        except InputError:  # There are too few items for free slopes.
            return {*ids} & self.marked
        bank = self.oriented(free, anchor).bank
        places = [bank.positions[name] for name in ids]
        slopes = _standard_slopes(bank).sum(axis=1)[places]
        clear = np.maximum(_CLEAR, _CHANCE / np.sqrt(layout.counts[items].sum(axis=1)))
        is_found = self._has_no_key(bank)[places] & (slopes < -clear)
        is_meant = self.meant(bank)[places] & (slopes < clear)
        return set(np.array(ids)[is_found | is_meant].tolist())

    def with_marks(self, bank: Bank, estimated: Sequence[str]) -> Bank:
        """Mark the items that tests are to use with negative slopes, and name the newly found."""
        slopes, is_new = _standard_slopes(bank).sum(axis=1), _among(bank, {*estimated})
        marked, ids = _among(bank, self.marked | self.unreversed(bank)), np.array(bank.ids)
        is_found = is_new & (slopes < -_CLEAR) & self._has_no_key(bank) & ~marked
        if found := ids[is_found].tolist():
            notice(
                "These ratings run against the others, and are used as reverse-worded: "
                f"{some(found, 30)}. Their slopes are negative, so give their answers as they are. "
                "If it is really the others that are reversed, put yes for those in a column "
                f"{REVERSE_WORDED} of --questions."
            )
        is_recoded = is_new & _among(bank, self.marked - self.scored_backward) & (slopes > _CLEAR)
        if recoded := ids[is_recoded].tolist():
            notice(
                f"These are marked {REVERSE_WORDED}, but run with the others: {some(recoded, 30)}. "
                "If their answers were recoded, recode later answers too, and to serve them put "
                "yes in a column reverse."
            )
        meant = dict.fromkeys(ids[is_found | (marked & is_new & (bank.a < 0))].tolist(), 0)
        return with_attributes(bank, {REVERSE_WORDED: ["yes"]}, meant) if meant else bank


def _top_of(bank: Bank, name: str) -> int:
    return int(bank.categories[bank.positions[name]]) - 1


def _counted_backward(responses: Responses, tops: dict[str, int]) -> Responses:
    """The responses, with the scores of these items counted down from these highest ones."""
    top = np.array([tops.get(name, 0) for name in responses.item_ids], np.int8)[responses.items]
    scores = responses.scores
    return replace(responses, scores=np.where((top > 0) & (scores >= 0), top - scores, scores))


def _turned(bank: Bank, items: Flags) -> Bank:
    """The same curves, with the categories of these items in the opposite order."""
    if not items.any():
        return bank
    thresholds, attributes = bank.thresholds.copy(), dict(bank.attributes)
    attributes |= {name: texts.copy() for name, texts in attributes.items() if name.endswith("_se")}
    for item in np.flatnonzero(items):
        steps = bank.categories[item] - 1
        thresholds[item, :steps] = bank.thresholds[item, :steps][::-1]
        names = [f"b{step + 1}_se" for step in range(steps)]
        if attributes.keys() >= {*names}:
            for name, other in zip(names, reversed(names), strict=True):
                attributes[name][item] = bank.attributes[other][item]
    slopes = (bank.given_slopes.T * np.where(items, -1, 1)).T + 0.0
    return bank.replace(a=slopes, b=thresholds, attributes=attributes)


def mirrored(found: Fit, signs: Floats) -> Fit:
    """The same fit, with each ability multiplied by its sign."""
    bank, slopes = found.bank, found.bank.slopes * signs + 0.0
    lengths = signed_lengths(slopes)
    thresholds = bank.thresholds * np.where(lengths * bank.a < 0, -1, 1)[:, None]
    bank = bank.replace(a=slopes if bank.given_slopes.ndim == 2 else lengths, b=thresholds)
    sign = signs if bank.abilities else float(signs[0])
    of_normals = np.column_stack([signs, np.ones(len(signs))])  # An SD keeps its sign.
    if bank.abilities:
        bank = bank.replace(
            population=bank.abilities.populations * of_normals + 0.0,
            correlations=bank.correlations * np.outer(signs, signs) + 0.0,
        )
    else:
        bank = bank.replace(population=Normal(*(bank.usual_prior * of_normals[0] + 0.0)))
    groups = [
        own._replace(mean=own.mean * sign + 0.0, start_r=own.start_r and own.start_r * signs[0])
        for own in found.groups
    ]
    priors = None if found.priors is None else found.priors * of_normals
    return replace(found, bank=bank, mean=found.mean * sign + 0.0, groups=groups, priors=priors)
