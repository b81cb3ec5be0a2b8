"""Made-up banks of several abilities."""

import numpy as np

import owencat as oc

NAMES = ("algebra", "geometry", "number")
EQUAL = dict.fromkeys(NAMES, 1)


def battery(correlations=0.6, names=NAMES, each=30):
    bank = oc.generate_bank(each * len(names))
    areas = {"area": np.resize(names, len(bank))}
    return bank.replace(attributes=areas, dimensions="area", correlations=correlations)


def cross_loading():
    bank = battery()
    slopes = bank.slopes + 0.4 * np.roll(bank.slopes, 1, axis=1)
    return oc.Bank(slopes, bank.b, metric=1.7, dimensions=NAMES, correlations=0.3)


def answers_to(bank, people, seed=1):
    """The true abilities of people who are drawn from the bank's population, and their answers."""
    means = np.zeros(len(bank.dimensions))
    truth = np.random.default_rng(seed).multivariate_normal(means, bank.correlations, people)
    return truth, oc.draw_responses(bank, truth, seed)
