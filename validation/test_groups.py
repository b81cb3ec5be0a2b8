"""Bias and coverage of the figures from plausible values. `pytest -s` prints those of the manual.

Two groups of equal size have abilities N(0.2, 0.8²) and N(0.7, 1.2²), unlike the bank's N(0, 1).
"""

import numpy as np
import pytest
from scipy import special

import owencat as oc

MEANS, SDS, CUT = np.array([0.2, 0.7]), np.array([0.8, 1.2]), 1.0
TRUTH = {
    "mean": MEANS.mean(),
    "sd": np.sqrt((SDS**2).mean() + MEANS.var()),
    "share": special.ndtr((MEANS - CUT) / SDS).mean(),
    "gap": MEANS[1] - MEANS[0],
}
SAMPLES, PEOPLE, DRAWS = 400, 1000, 10
BANKS = {
    "10 2pl items": lambda: oc.generate_bank(10, model="2pl", seed=1),
    "6 3pl items": lambda: oc.generate_bank(6, model="3pl", seed=1),
    "a floor": lambda: oc.generate_bank(5, model="graded", difficulties=(0.5, 2.0), seed=1),
    "2 abilities": lambda: oc.generate_bank(16, model="3pl", groups=2, seed=1).replace(
        dimensions="group"
    ),
}


def sample(bank, random, weighted):
    """With weights, the abler people and the second group are likelier to be chosen."""
    group = random.integers(0, 2, 20 * PEOPLE)
    own, other = random.standard_normal((2, len(group)))
    theta = MEANS[group] + SDS[group] * own
    chances = (0.2 + special.expit(1.5 * theta)) * (1 + group) if weighted else np.ones(len(group))
    chances *= PEOPLE / chances.sum()
    chosen = random.random(len(group)) < chances
    if bank.dimensions:
        theta = np.column_stack([theta, 0.6 * own + 0.8 * other])
    scores = oc.draw_responses(bank, theta[chosen], int(random.integers(2**31)))
    weights = 1 / chances[chosen] if weighted else None
    items = np.arange(len(bank), dtype=np.int32)
    return oc.Responses(bank.ids, items, scores, weights=weights), group[chosen]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", BANKS)
def test_figures_are_unbiased_and_their_intervals_cover(name, weighted):
    bank, random = BANKS[name](), np.random.default_rng(1)
    first = bank.dimensions[0] if bank.dimensions else None
    options = {"composite": {first: 1}} if first else {}
    found, shrunken = {figure: [] for figure in TRUTH}, []
    for seed in range(SAMPLES // (2 if first else 1)):
        answers, group = sample(bank, random, weighted)
        options |= {"plausible_values": DRAWS, "group": group, "reference": 0, "cuts": CUT}
        study = oc.score(bank, answers, seed=seed, threads=1, **options)
        study = study.dimension("composite") if first else study
        summary = study.summary()
        everyone, groups = (summary["plausible_values"][key] for key in ("population", "groups"))
        figures = groups["1"] | everyone | everyone["above"][0]
        for figure, rows in found.items():
            rows.append([figures[figure + end] for end in ("", "_se", "_lower", "_upper")])
        weights = np.ones(len(group)) if answers.weights is None else answers.weights
        means = np.bincount(group, weights * study.theta) / np.bincount(group, weights)
        shrunken.append([summary["sd_theta"] - TRUTH["sd"], means[1] - means[0] - TRUTH["gap"]])
    print(f"\n{name}, {weighted=}: theta's bias in SD and gap {np.mean(shrunken, 0).round(3)}")
    checks = []
    for figure, truth in TRUTH.items():
        estimates, errors, lower, upper = np.transpose(found[figure])
        bias, covered = estimates.mean() - truth, np.mean((lower <= truth) & (truth <= upper))
        ratio = np.sqrt(np.mean(errors**2)) / estimates.std()
        print(f"  {figure}: bias {bias:+.3f}, covered {covered:.1%}, SE ratio {ratio:.2f}")
        # The draws use the population's normal shape, which Rubin's rules do not credit to a share.
        most = 1.0 if figure == "share" else 0.99
        checks.append(abs(bias) < 0.3 * estimates.std() and 0.91 <= covered <= most)
    assert all(checks)
