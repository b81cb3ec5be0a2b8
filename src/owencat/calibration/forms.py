"""Find fixed forms that went to plainly different people, from the gaps in the responses.

Taking such people for one population would squeeze the scale. But an adaptive or multistage test
also leaves gaps, and there one population is the right model, since the answers themselves chose
the items. So a set of items counts as a form only if no answers could have led people to it.
"""

from itertools import combinations
from statistics import NormalDist

import numpy as np

from owencat.cat.responses import NOT_PRESENTED, Responses
from owencat.cat.sampling import pick_people, responses_of
from owencat.common.arrays import Flags, Floats, Integers

FEWEST_ON_A_FORM = 30
MOST_FORMS = 100

_NEARLY_COMPLETE = 0.8  # With so many items in common, the answers alone place each person.
_SAMPLE_PEOPLE, _SAMPLE_CELLS = 6000, 2**24
_SAME_TAKERS = 0.6  # Two items are of one block if they share this much of all their takers.
_FEWEST_IN_A_BLOCK = 2
_ON_THE_FORM = 0.7  # of a form's people answered each of its items
_STRAY_ANSWERS = 0.02
_RARE_FORMS = 0.1  # of the people may be on forms too rare to judge
_ROUTED = 0.97  # Answers that tell two forms' people apart this well probably chose the form.
_PLAIN_GAP = 0.25  # in SDs of the score on the shared items
_FALSE_ALARMS = 0.001


def find_forms(responses: Responses) -> dict[str, Flags] | None:
    """Each form's name and people, if there are fixed forms whose people plainly differ."""
    people, items = len(responses), len(responses.item_ids)
    lengths = responses.lengths
    if lengths.sum() >= _NEARLY_COMPLETE * np.count_nonzero(lengths) * items:
        return None
    size = min(people, _SAMPLE_PEOPLE, max(_SAMPLE_CELLS // items, 4 * FEWEST_ON_A_FORM))
    sample = pick_people(people, size, seed=0)
    sampled = responses_of(responses, sample)
    if _is_in_adaptive_order(sampled):
        return None
    scores = sampled.matrix()
    blocks = _blocks(scores != NOT_PRESENTED)
    if blocks is None:
        return None
    forms = _forms(responses.long(), blocks)
    on_form = [scores[forms[sample] == form] for form in range(forms.max() + 1)]
    if not 2 <= len(on_form) <= MOST_FORMS or min(map(len, on_form)) < 2:
        return None
    if np.count_nonzero(lengths[forms < 0]) > _RARE_FORMS * np.count_nonzero(lengths):
        return None
    asked = np.array([(own != NOT_PRESENTED).mean(axis=0) >= _ON_THE_FORM for own in on_form])
    if not (_are_fixed(on_form, asked) and _people_differ(on_form, asked)):
        return None
    named = {
        f"form {form + 1} ({responses.item_ids[own[0]]} to {responses.item_ids[own[-1]]})": forms
        == form
        for form, own in enumerate(map(np.flatnonzero, asked))
    }
    return named | {"other forms": forms < 0}


def _is_in_adaptive_order(answers: Responses) -> bool:
    """Whether people began with one item, and went on in orders that contradict each other."""
    if answers.starts is None:
        return False
    people, items = np.repeat(np.arange(len(answers)), answers.lengths), answers.items
    firsts = items[answers.starts[:-1][answers.lengths > 0]]
    pairs = np.column_stack([items[:-1], items[1:]])[people[:-1] == people[1:]].astype(np.int64)
    size = len(answers.item_ids)
    also_reversed = np.isin(pairs @ [size, 1], pairs @ [1, size])
    return len(np.unique(firsts)) == 1 and bool(also_reversed.any())


def _blocks(given: Flags) -> Integers | None:
    """Each item's block of items with the same takers, or −1. None if many items have no block."""
    takers = given.sum(axis=0)
    blocks, waiting, stray = np.full(len(takers), -1), takers > 0, 0
    while waiting.any():
        leader = int(np.argmax(takers * waiting))
        both = given[given[:, leader]].sum(axis=0)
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
    """Each person's form, which is the set of blocks that they met; −1 if few met that set."""
    met = np.zeros((len(answers), blocks.max() + 2), dtype=bool)
    met[np.repeat(np.arange(len(answers)), answers.lengths), blocks[answers.items]] = True
    packed = np.packbits(met[:, :-1], axis=1)
    _, firsts, sets, counts = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    common = np.flatnonzero((counts >= FEWEST_ON_A_FORM) & packed[firsts].any(axis=1))
    numbers = np.full(len(counts), -1)
    numbers[common[np.argsort(firsts[common])]] = np.arange(len(common))
    return np.asarray(numbers[sets])


def _are_fixed(on_form: list[Integers], asked: Flags) -> bool:
    """Whether people kept to their form, and the forms bear no mark of a rule that led to them."""
    answers = np.array([(own != NOT_PRESENTED).sum(axis=0) for own in on_form])
    if answers[~asked].sum() > _STRAY_ANSWERS * answers.sum():
        return False
    # A stopping rule leaves one form inside another.
    shared = asked.astype(np.float32) @ asked.T
    if (shared >= asked.sum(axis=1)).sum() > len(asked):
        return False
    # A branch on one item leaves its answer the same for all the people of a form.
    highest = np.array([own.max(axis=0) for own in on_form])
    varied = np.array([((own >= 0) & (own < own.max(axis=0))).any(axis=0) for own in on_form])
    differs_by_form = (asked & (highest < highest.max(axis=0))).any(axis=0)
    return not (differs_by_form & ~(asked & varied).any(axis=0)).any()


def _people_differ(on_form: list[Integers], asked: Flags) -> bool:
    """Whether some forms' people plainly differ, though their shared answers overlap."""
    reach, gaps = np.eye(len(on_form), dtype=bool), []
    for one, other in combinations(range(len(on_form)), 2):
        if not (shared := asked[one] & asked[other]).any():
            continue
        first, second = _centred(on_form[one][:, shared], on_form[other][:, shared])
        if _separation(first, second) < _ROUTED:
            joined = reach[one] | reach[other]
            reach[joined] = joined
            gaps.append(_gap(first.sum(axis=1), second.sum(axis=1)))
    if not reach.all():
        return False
    sure = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (2 * len(gaps)))
    return any(gap > max(_PLAIN_GAP, sure * error) for gap, error in gaps)


def _centred(first: Integers, second: Integers) -> list[Floats]:
    """Two forms' answers less each item's mean, with 0 for an answer that is missing."""
    scores = np.vstack([first, second])
    given = scores != NOT_PRESENTED
    means = (scores * given).sum(axis=0) / given.sum(axis=0)
    return np.split(np.where(given, scores - means, 0.0), [len(first)])


def _separation(first: Floats, second: Floats) -> float:
    """The share of pairs, one from each form, that a weighted sum of answers puts in order."""
    weights = (first.mean(axis=0) - second.mean(axis=0)) / (
        first.var(axis=0) + second.var(axis=0) + 1e-3
    )
    higher, lower = first @ weights, np.sort(second @ weights)
    places = [np.searchsorted(lower, higher, side) for side in ("left", "right")]
    return float(np.mean(places)) / len(lower)


def _gap(first: Floats, second: Floats) -> tuple[float, float]:
    """The difference in mean score in SDs, and its standard error."""
    spread = np.sqrt((first.var() + second.var()) / 2) or 1.0
    return abs(first.mean() - second.mean()) / spread, np.sqrt(1 / len(first) + 1 / len(second))
