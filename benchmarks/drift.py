"""How often `link` finds drift, and how often it is wrong. The items and people are made up."""

import logging
import sys
from pathlib import Path

import numpy as np

import owencat as oc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "calibration"))
import textbook as book

MOVED = {str(n) for n in range(1, 9)}
SEEDS = {120: 16, 20: 40}


def calibrated(items, model, people, rng, population=(0, 1), thin=0):
    """The first `thin` items have about 60 answers."""
    scores = book.answers(items, rng.normal(*population, people), rng)
    if thin:
        scores[:, :thin] = np.where(rng.random((people, thin)) < 60 / people, scores[:, :thin], -1)
    sizes = {str(n + 1): items["b"].shape[1] + 1 for n in range(scores.shape[1])}
    return oc.calibrate(scores, model, categories=sizes).bank


def trial(model, anchors, seed):
    """The false alarms without drift, and then how many moved items are found against each base."""
    items, rng = book.made_up(model, anchors, seed), np.random.default_rng(seed + 1000)
    bases = [oc.Bank(**items), *(calibrated(items, model, people, rng) for people in (2000, 600))]
    steady = calibrated(items, model, 600, rng, (0.3, 1.1), thin=anchors // 4)
    items["b"][:8] += 0.5 * (-1) ** seed
    moved = calibrated(items, model, 600, rng, (0.3, 1.1))
    found = [len(MOVED.intersection(oc.link(moved, base).drifted)) for base in bases]
    return len(oc.link(steady, bases[1]).drifted), *found


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for model in sys.argv[1:] or ("rasch", "2pl", "3pl", "graded"):
        many, few = (
            np.mean([trial(model, anchors, seed) for seed in range(seeds)], axis=0)
            for anchors, seeds in SEEDS.items()
        )
        found = (", ".join(f"{count:.1f}" for count in means[1:]) for means in (many, few))
        print(f"| `{model}` | {many[0]:.2f} | {' | '.join(found)} |")
