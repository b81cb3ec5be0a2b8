"""The reporting scale, intervals at the floor and the ceiling, and very wide priors."""

import numpy as np
import pytest
import twin
from banks import as_bank, awkward_items, take

import owencat as oc
from owencat.cat.design_checks import WIDEST_PRIOR


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": (50, 10), "se": 3}, r"3 points on your scale, give se 0\.3$"),
        ({"scale": (50, 10), "se": 3, "scoring": "ml"}, r"give se 0\.3$"),
        ({"se": 1}, "Give an se below 1"),
        ({"prior": (0, 0.25)}, r"already meets the target se of 0\.3"),
        ({"scale": (50, 10), "prior": (50, 10)}, "prior is on the scale of theta"),
        ({"bands": {"low": 0, "high": 60}}, "ranges of theta"),
        ({"scale": (500, 50), "bands": {"low": -3, "high": 1}}, "mean of 500 and an SD of 50"),
    ],
)
def test_options_on_the_wrong_scale_are_refused(options, message):
    with pytest.raises(oc.InputError, match=message):
        oc.AdaptiveTest("urry-b", **options)


def test_the_error_and_the_interval_are_on_the_scale_too():
    test = oc.AdaptiveTest("urry-b", scale=(50, 10), max_items=5)
    study = test.simulate(50, seed=1)
    attempt = test.start()
    take(attempt, lambda item: item.place % 2)
    table = study.frame()
    for figure in (
        lambda n: getattr(study, n),
        lambda n: getattr(attempt.result, n),
        table.get_column,
    ):
        assert np.allclose(figure("score_se"), 10 * figure("se"))
        assert np.allclose(figure("score_lower"), 50 + 10 * figure("lower"))
        assert np.allclose(figure("score_upper"), 50 + 10 * figure("upper"))


@pytest.mark.parametrize("scoring", ["eap", "map"])
@pytest.mark.parametrize("prior", [(0, 1), (1, 4)])
@pytest.mark.parametrize("kind", ["plain", "mixed"])
def test_the_floor_and_the_ceiling_get_the_posteriors_quantiles(kind, prior, scoring):
    items = awkward_items(kind, 12, np.random.default_rng(4))
    answers = [[0] * 12, [len(item["b"]) for item in items]]
    study = oc.score(as_bank(items), answers, prior=prior, scoring=scoring)
    for person, own in enumerate(answers):
        theta, weights = twin.posterior(items, 1.7, own, prior)
        ends = np.interp([0.025, 0.975], np.cumsum(weights) - weights / 2, theta)
        assert (study.lower[person], study.upper[person]) == pytest.approx(ends, abs=2e-3)


def test_coverage_is_that_of_the_intervals_that_are_reported():
    study = oc.AdaptiveTest(oc.Bank(3, [2, 2.2, 2.4], metric=1.7)).simulate(5000, seed=1)
    inside = (study.lower <= study.true_theta) & (study.true_theta <= study.upper)
    assert study.summary()["coverage"] == pytest.approx(inside.mean())
    assert oc.Profile.of(study).overall().values["coverage"][0] == pytest.approx(inside.mean())


@pytest.mark.parametrize("sd", [100, 1000, 1e6])
def test_a_flat_prior_is_refused_wherever_it_is_given(sd):
    test, answers = oc.AdaptiveTest("urry-a"), np.ones((1, 100), dtype=int)
    for call in (
        lambda: oc.AdaptiveTest("urry-a", prior=(0, sd)),
        lambda: oc.score("urry-a", answers, prior=(0, sd), scoring="map"),
        lambda: test.replay(answers, priors=[[0, sd]]),
        lambda: test.start(prior=(0, sd)),
    ):
        with pytest.raises(oc.InputError, match=r"at most 50 .* --scoring ml"):
            call()


@pytest.mark.parametrize("categories", [3, 9])
def test_partial_credit_is_right_under_the_widest_prior(categories):
    bank = oc.generate_bank(60, model="gpcm", categories=categories, seed=5)
    rapid, full = (
        oc.AdaptiveTest(bank, prior=(0, WIDEST_PRIOR), max_items=12, search=search).simulate(
            40, seed=1, population="normal:0,1", trace=True
        )
        for search in ("rapid", "full")
    )
    assert rapid.trace().equals(full.trace())
    assert rapid.summary()["rmse"] < 0.3
    for steps in rapid.trace().partition_by("id")[:6]:
        mean, sd = 0, WIDEST_PRIOR
        for step in steps.head(4).iter_rows(named=True):
            place = bank.index_of(step["item"])
            item = twin.item(bank.a[place], bank.thresholds[place], model="gpcm")
            grid = twin.posterior([item], 1.7, [step["response"]], (mean, sd), reach=12 * sd + 9)
            wanted = twin.moments(*grid)
            mean, sd = step["theta"], step["se"]
            assert (mean, sd**2) == pytest.approx(wanted, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("kind", ["plain", "mixed"])
def test_map_finds_the_highest_peak_under_the_widest_prior(kind):
    items = awkward_items(kind, 20, np.random.default_rng(6))
    answers = oc.draw_responses(as_bank(items), np.linspace(-3, 3, 40), seed=1)
    found = oc.score(as_bank(items), answers, scoring="map", prior=(0, WIDEST_PRIOR)).theta
    for own, theta in zip(answers, found, strict=True):
        grid = np.append(np.linspace(-40, 40, 8001), theta)
        logged = twin.log_likelihood(items, 1.7, own, grid) - (grid / WIDEST_PRIOR) ** 2 / 2
        assert logged[-1] >= logged.max() - 1e-6
