"""A bank's check, for any population."""

import re

import numpy as np
import pytest

import owencat as oc


def bank_for(a, b, mean, sd):
    """The same items, on a scale where the people have this mean and SD."""
    bank = oc.Bank(a / sd, mean + sd * b, metric=1)
    vars(bank)["population"] = (mean, sd)
    return bank


@pytest.mark.parametrize("seed", range(24))
def test_each_sentence_against_the_textbook_standard_error(seed):
    random = np.random.default_rng(seed)
    mean, sd = [(0, 1), (-1.5, 2), (50, 10), (0.4, 0.25)][seed % 4]
    count = random.integers(8, 60)
    a, b = random.uniform(1, 3, count), random.normal(random.uniform(-1.5, 1.5), 0.7, count)
    bank = bank_for(a, b, mean, sd)

    def se(theta):
        p = 1 / (1 + np.exp(-bank.a * (np.asarray(theta)[..., None] - bank.b)))
        return ((bank.a**2 * p * (1 - p)).sum(axis=-1) + sd**-2) ** -0.5

    def crosses(level, theta):
        low, high = sorted(se(float(theta) + sd * np.array([-0.06, 0.06])))
        return low <= float(level) <= high

    check = oc.check_bank(bank)
    rows, text = np.array(check.tables()[1].rows), " ".join(check.findings())
    assert rows[:, 0] == pytest.approx(mean + sd * np.arange(-3, 4))
    assert rows[:, 1] == pytest.approx(se(rows[:, 0]))
    assert f"SE {0.3 * sd:g} " in text
    if reached := re.search(r"reaches SE (\S+) from (\S+) to (\S+)\.", text):
        assert all(crosses(reached[1], end) for end in reached.groups()[1:])
    else:
        assert rows[:, 1].min() > 0.3 * sd
    people = random.normal(mean, sd, 20_000)
    rough = re.findall(r"precisely \w+ about (\S+) \((\d+)% of people\).*? above (\S+)\. ", text)
    assert all(crosses(level, edge) for edge, _, level in rough)
    told = sum(int(share) for _, share, _ in rough) / 100
    assert told == pytest.approx(np.mean(se(people) > sd / 2), abs=0.025)
    assert check.suspects == {}


def test_a_target_that_the_prior_meets_is_refused():
    assert oc.check_bank(bank_for(1, np.zeros(9), 50, 10), se=7).reaches
    with pytest.raises(oc.InputError, match="needs no items"):
        oc.check_bank(bank_for(1, np.zeros(9), 0, 1), se=3)
