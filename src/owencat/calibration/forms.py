"""Find fixed forms that went to plainly different people, from the gaps in the responses.

Taking such people for one population would squeeze the scale. But an adaptive or multistage test
also leaves gaps, and there one population is the right model, since the answers themselves chose
the items. So a set of items counts as a form only if no answers could have led people to it.
"""

from itertools import combinations
from statistics import NormalDist

import numpy as np

from owencat.calibration.routing import (
    centred,
    form_jumps,
    order_follows_answers,
    separation,
    were_selected,
)
from owencat.cat.responses import NOT_PRESENTED, Responses
from owencat.cat.sampling import pick_people, responses_of
from owencat.common.arrays import Flags, Floats, Integers, person_of_each

FEWEST_ON_A_FORM = 30
MOST_FORMS = 100

_NEARLY_COMPLETE = 0.8  # With so many items in common, the answers alone place each person.
_SAMPLE_PEOPLE, _SAMPLE_CELLS = 6000, 2**24
_SAME_TAKERS = 0.6  # Two items are of one block if they share this much of all their takers.
_FEWEST_IN_A_BLOCK = 2
_ON_THE_FORM = 0.55  # of a form's people answered each of its items
_STRAY_ANSWERS = 0.02
_RARE_FORMS = 0.1  # of the people may be on forms too rare to judge
_APART = 0.97  # Answers that tell two forms' people apart this well probably chose the form.
_PLAIN_GAP = 0.25  # in SDs of the score on the shared items
_FALSE_ALARMS = 0.001


def find_forms(
    responses: Responses, groups: Integers | None = None, anchored: Flags | None = None
) -> dict[str, Flags] | None:
    """Each form's name and people, if there are fixed forms whose people plainly differ.

    Args:
        groups: each person's named group. A difference that these account for is not counted.
        anchored: the items whose parameters are known.
    """
    people, items = len(responses), len(responses.item_ids)
    lengths = responses.lengths
    if lengths.sum() >= _NEARLY_COMPLETE * np.count_nonzero(lengths) * items:
        return None
    size = min(people, _SAMPLE_PEOPLE, max(_SAMPLE_CELLS // items, 4 * FEWEST_ON_A_FORM))
    sample = pick_people(people, size, seed=0)
    sampled = responses_of(responses, sample)
    scores = sampled.matrix()
    blocks = _blocks(scores != NOT_PRESENTED)
    if blocks is None:
        return None
    forms = _forms(responses.long(), blocks)
    members = [forms[sample] == form for form in range(forms.max() + 1)]
    on_form = [scores[own] for own in members]
    if not 2 <= len(on_form) <= MOST_FORMS or min(map(len, on_form)) < 2:
        return None
    if np.count_nonzero(lengths[forms < 0]) > _RARE_FORMS * np.count_nonzero(lengths):
        return None
    asked = np.array([(own != NOT_PRESENTED).mean(axis=0) >= _ON_THE_FORM for own in on_form])
    if not _are_fixed(on_form, asked):
        return None
    linked = _connected(asked @ asked.T)
    if _some_are_routed(on_form, asked, linked):
        return None
    if order_follows_answers(sampled, forms[sample], _FALSE_ALARMS):
        return None
    if linked.all():
        residuals = centred(scores, None if groups is None else groups[sample])
        if not _people_differ([residuals[own] for own in members], asked):
            return None
    # Forms with no items in common can be compared only through anchors.
    elif anchored is None or not (linked @ asked @ anchored).all():
        return None
    named = {
        f"form {form + 1} ({responses.item_ids[own[0]]} to {responses.item_ids[own[-1]]})": forms
        == form
        for form, own in enumerate(map(np.flatnonzero, asked))
    }
    return named | {"other forms": forms < 0}


def _blocks(given: Flags) -> Integers | None:
    """Each item's block of items with the same takers, or −1. None if many items have no block."""
    takers = given.sum(axis=0)
    blocks, waiting, stray = np.full(len(takers), -1), takers > 0, 0
    while waiting.any():
        leader = int(np.argmax(takers * waiting))
        both = given[given[:, leader]].sum(axis=0)
        # Omissions hide some of the takers that two items have in common.
        both = both / max(np.partition(both, -2)[-2] / takers[leader], _ON_THE_FORM)
        alike = waiting & (both >= _SAME_TAKERS * (takers + takers[leader] - both))
        waiting &= ~alike
        if alike.sum() >= _FEWEST_IN_A_BLOCK:
            blocks[alike] = blocks.max() + 1
        else:
            stray += takers[leader]
        if stray > _STRAY_ANSWERS * takers.sum() or blocks.max() > 3 * MOST_FORMS:
            return None
    return blocks if blocks.max() > 0 else None


def _forms(answers: Responses, blocks: Integers) -> Integers:
    """Each person's form, or −1. A form is a set of blocks that many people met.

    Someone who stopped early met only part of a form. They belong to it if no other has that part.
    """
    met = np.zeros((len(answers), blocks.max() + 2), dtype=bool)
    met[person_of_each(answers.lengths), blocks[answers.items]] = True
    packed = np.packbits(met[:, :-1], axis=1)
    _, firsts, sets, counts = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    parts = met[firsts, :-1].astype(np.float32)
    common = np.flatnonzero((counts >= FEWEST_ON_A_FORM) & parts.any(axis=1))
    if not 2 <= len(common) <= 10 * MOST_FORMS:
        return np.full(len(answers), -1)
    common = common[np.argsort(firsts[common])]
    is_inside = parts @ parts[common].T == parts.sum(axis=1, keepdims=True)
    is_inside = is_inside[:, is_inside[common].sum(axis=1) == 1]
    return np.asarray(np.where(is_inside.sum(axis=1) == 1, is_inside.argmax(axis=1), -1)[sets])


def _are_fixed(on_form: list[Integers], asked: Flags) -> bool:
    """Whether people kept to their form, and the forms bear no mark of a rule that led to them."""
    answers = np.array([(own != NOT_PRESENTED).sum(axis=0) for own in on_form])
    if answers[~asked].sum() > _STRAY_ANSWERS * answers.sum() or not asked.any(axis=1).all():
        return False
    # A branch on one item leaves its answer the same for all the people of a form.
    highest = np.array([own.max(axis=0) for own in on_form])
    varied = np.array([((own >= 0) & (own < own.max(axis=0))).any(axis=0) for own in on_form])
    differs_by_form = (asked & (highest < highest.max(axis=0))).any(axis=0)
    return not (differs_by_form & ~(asked & varied).any(axis=0)).any()


def _pairs(asked: Flags) -> list[tuple[int, int, Flags]]:
    """Each two forms that share items, and those items."""
    pairs = combinations(range(len(asked)), 2)
    return [(one, other, both) for one, other in pairs if (both := asked[one] & asked[other]).any()]


def _connected(joined: Flags) -> Flags:
    """Forms × forms: whether a chain of joined pairs leads from one to the other."""
    return np.asarray(np.linalg.matrix_power(joined | np.eye(len(joined), dtype=bool), len(joined)))


def _some_are_routed(on_form: list[Integers], asked: Flags, linked: Flags) -> bool:
    """Whether the answers to shared items seem to have chosen between forms."""
    pairs, overlapping = _pairs(asked), np.zeros((len(asked), len(asked)), dtype=bool)
    for one, other, shared in pairs:
        answers = centred(np.vstack([on_form[one][:, shared], on_form[other][:, shared]]))
        on_first = np.arange(len(answers)) < len(on_form[one])
        if separation(answers, on_first) < _APART:
            parts = [
                (on_form[n][:, shared], on_form[n][:, asked[n] & ~shared]) for n in (one, other)
            ]
            chance = _FALSE_ALARMS / len(pairs)
            if form_jumps(answers, on_first, chance) or were_selected(parts, chance):
                return True
            overlapping[one, other] = overlapping[other, one] = True
    # Distant grades are also far apart, but the grades between them overlap both.
    return not np.array_equal(_connected(overlapping), linked)


def _people_differ(residuals: list[Floats], asked: Flags) -> bool:
    """Whether the people of some two forms plainly differ on the items that they share."""
    pairs = _pairs(asked)
    sure = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (2 * len(pairs)))
    for one, other, shared in pairs:
        first, second = (residuals[form][:, shared].sum(axis=1) for form in (one, other))
        spread = np.sqrt((first.var() + second.var()) / 2) or 1.0
        error = np.sqrt(1 / len(first) + 1 / len(second))
        if abs(first.mean() - second.mean()) / spread > max(_PLAIN_GAP, sure * error):
            return True
    return False
