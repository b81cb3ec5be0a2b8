"""How often a calibration of one ability warns that made-up answers hold several.

python benchmarks/dimensionality.py [REPLICATIONS]
"""

import logging
import sys

import numpy as np

import owencat as oc


def two_abilities(seed, people=1000, items=30, r=1.0, second=0.5, model="2pl", **twists):
    """Answers and the bank behind them. The last share of the items measure the second ability."""
    random = np.random.default_rng(seed)
    a, b = random.lognormal(0.3, twists.get("slope_sd", 0.3), items), random.normal(size=items)
    if model == "graded":
        a *= random.choice([1, 1, -1], items)
        b = b[:, None] / 2 + np.outer(np.sign(a), [-1.5, -0.5, 0.5, 1.5])
    areas = np.arange(items) >= items * (1 - second)
    kind = "graded" if model == "graded" else "dichotomous"
    bank = oc.Bank(a, b, 0.2 * (model == "3pl"), metric=1, model=kind, attributes={"area": areas})
    first, other = random.normal(size=(2, people))
    if twists.get("skewed"):
        first = (random.chisquare(3, people) - 3) / 6**0.5
    theta = np.column_stack([first, r * first + (1 - r**2) ** 0.5 * other])
    scores = oc.draw_responses(bank.replace(dimensions="area"), theta, seed)
    if count := twists.get("abilities"):
        bank = bank.replace(attributes={"area": np.arange(items) % count})
        theta = r**0.5 * first[:, None] + (1 - r) ** 0.5 * random.normal(size=(people, count))
        scores = oc.draw_responses(bank.replace(dimensions="area"), theta, seed)
    if twists.get("twins"):
        scores[:, 1] = scores[:, 0]
    scores[random.random(scores.shape) < twists.get("gaps", 0)] = -1
    return scores, bank


def warns(seed, fitted=None, adaptive=False, **world):
    """Whether the calibration of one made-up data set warns."""
    scores, bank = two_abilities(seed, **world)
    if adaptive:
        scores = oc.AdaptiveTest(bank, max_items=20, se=None).replay(scores, trace=True).trace()
    result = oc.calibrate(scores, fitted, anchor=bank if adaptive else None, threads=1)
    return result.several_abilities is not None


CASES = {
    "one ability": {},
    "150 people": {"people": 150},
    "150 people, 100 items": {"people": 150, "items": 100},
    "20,000 people, 3PL fitted as 2PL": {"people": 20_000, "model": "3pl", "fitted": "2pl"},
    "3PL fitted as 2PL": {"model": "3pl", "fitted": "2pl"},
    "2PL fitted as Rasch": {"slope_sd": 0.6, "fitted": "rasch"},
    "skewed ratings, some reversed": {"model": "graded", "skewed": True},
    "half of the answers missing": {"gaps": 0.5},
    "adaptive, 20 of 100 items": {"adaptive": True, "items": 100, "people": 3000},
    "an item asked twice": {"twins": True},
    "a testlet of 5 items": {"r": 0.5, "second": 0.17},
    "r = 0.9": {"r": 0.9},
    "r = 0": {"r": 0.0},
    "r = 0.5": {"r": 0.5},
    "r = 0.7": {"r": 0.7},
    "r = 0.8": {"r": 0.8},
    "r = 0.5, 300 people": {"r": 0.5, "people": 300},
    "r = 0.7, 300 people": {"r": 0.7, "people": 300},
    "r = 0.7, 12 items": {"r": 0.7, "items": 12},
    "r = 0.7, 9 items against 21": {"r": 0.7, "second": 0.3},
    "r = 0.7, 3PL": {"r": 0.7, "model": "3pl", "fitted": "2pl", "people": 2000},
    "r = 0.7, ratings, some reversed": {"r": 0.7, "model": "graded"},
    "r = 0.7, half missing": {"r": 0.7, "gaps": 0.5, "people": 3000},
    "r = 0.6, five abilities": {"r": 0.6, "abilities": 5, "items": 50},
    "r = 0.5, 30 abilities": {"r": 0.5, "abilities": 30, "items": 300, "people": 2000},
    "r = 0.7, adaptive": {"r": 0.7, "adaptive": True, "items": 100, "people": 3000},
}

if __name__ == "__main__":
    logging.disable()
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    for name, case in CASES.items():
        print(
            f"{name:36}{sum(warns(seed, **case) for seed in range(count)):4} of {count}", flush=True
        )
