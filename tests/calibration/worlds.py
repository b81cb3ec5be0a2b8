"""Made-up benchmarks, some of which break the model. Nothing here comes from owencat."""

import numpy as np


class World:
    """2PL items, and as many families of takers as are asked for.

    Args:
        testlets: the SD of a taker's extra ability on each `run` of items, in logits.
        second: the share of the items that lean mostly on a second ability.
        family: how many near-identical takers a family has.
    """

    def __init__(self, items, seed, testlets=0.0, second=0.0, family=1, run=50):
        self.random = random = np.random.default_rng(seed)
        self.testlets, self.family, self.testlet_of = testlets, family, np.arange(items) // run
        self.a = random.lognormal(0.2, 0.4, items)
        self.b = random.normal(0, 1.5, items)
        self.leaning = random.random(items) < second
        self.a[self.leaning] *= 0.7

    def scores(self, takers, mean=0.0, related=True):
        """Takers × items, from new families. Unrelated takers are one of each family."""
        random, size = self.random, self.family if related else 1
        families, items = takers // size, len(self.a)
        first, other = random.normal(size=(2, families, 1))
        theta = mean + np.where(self.leaning, 0.6 * first + 0.8 * other, first)
        effects = random.normal(0, self.testlets, (families, self.testlet_of[-1] + 1))
        logits = self.a * (theta - self.b) + effects[:, self.testlet_of]
        # A family shares its luck on nine items in ten, and its members differ a little in ability.
        luck = np.repeat(random.logistic(size=(families, items)), size, axis=0)
        own = random.random(luck.shape) < 0.1
        luck[own] = random.logistic(size=own.sum())
        logits = np.repeat(logits, size, axis=0) + self.a * random.normal(0, 0.15, (len(luck), 1))
        return (logits > luck).astype(np.int8)
