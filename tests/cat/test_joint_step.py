"""Several abilities: the update, the choice of items and the scores, against the naive twin."""

import numpy as np
import pytest
import twin
from banks import KINDS, as_joint_bank, battery, equal_correlations, joint_items, paths

import owencat as oc


@pytest.mark.parametrize(("kind", "crossed"), [("plain", 0), ("mixed", 0), ("mixed", 0.6)])
def test_each_item_has_the_greatest_expected_fall_and_updates_as_the_twin_does(kind, crossed):
    random = np.random.default_rng(3)
    items = joint_items(kind, 24, 3, random, crossed, reversed_share=0.3)
    correlations = np.array([[1, 0.6, -0.3], [0.6, 1, 0.1], [-0.3, 0.1, 1]])
    means, sds, weights = np.array([0.5, 0, -1]), np.array([1, 1.5, 0.8]), np.array([1, 3, 0.5])
    bank = as_joint_bank(items, correlations=correlations, population=np.column_stack([means, sds]))
    test = oc.AdaptiveTest(bank, max_items=8, dimension_weights="F2=3,F3=0.5", scoring="owen")
    study = test.simulate(3, 1, trace=True)
    for person, steps in enumerate(np.split(study.rows.path, 3)):
        mean, covariance, left = means, correlations * np.outer(sds, sds), set(range(24))
        for item, response, m, s in steps.tolist():
            falls = {
                n: twin.expected_fall(items[n], 1.7, mean, covariance, np.diag(weights / sds**2))
                for n in left
            }
            assert falls[item] == pytest.approx(max(falls.values()), rel=1e-4)
            mean, covariance = twin.joint_update(items[item], 1.7, response, mean, covariance)
            u = items[item]["u"]
            assert (m, s) == pytest.approx((u @ mean, u @ covariance @ u), abs=1e-4)
            left.remove(item)
        assert study.theta[person] == pytest.approx(mean, abs=1e-4)
        assert study.se[person] ** 2 == pytest.approx(covariance.diagonal(), abs=1e-4)


DESIGNS = [
    {"max_items": 14},
    {"se": 0.5, "max_items": 25, "ties": "first"},
    {"max_items": 12, "randomesque": 3, "composite": "F1=1,F2=-1"},
    {"max_items": 12, "max_exposure": 0.4, "dimension_weights": "F1=0"},
    {"max_items": 12, "content": "part:x=0.5,y=0.5", "in_turn": True},
]


@pytest.mark.parametrize("crossed", [0, 0.3])
@pytest.mark.parametrize("kind", KINDS)
def test_rapid_chooses_exactly_what_full_does(kind, crossed):
    random = np.random.default_rng(KINDS.index(kind))
    items = joint_items(kind, 120, 4, random, crossed, reversed_share=0.3)
    parts = {"part": random.choice(["x", "y"], 120)}
    bank = as_joint_bank(items, correlations=random.choice([0, 0.7]), attributes=parts)
    people = 60 if kind in ("gpcm", "mixed") else 400
    rules = [] if crossed else [{"max_items": 12, "select": s} for s in ("fisher", "stratified")]
    for design in DESIGNS + rules:
        rapid, full = (
            oc.AdaptiveTest(bank, search=search, **design).simulate(people, 5, trace=True).rows
            for search in ("rapid", "full")
        )
        assert rapid.path.tobytes() == full.path.tobytes(), design


def test_one_ability_named_as_a_dimension_is_the_ordinary_test():
    bank = battery(count=1, r=None)
    joint = oc.AdaptiveTest(bank).simulate(500, 2, trace=True)
    plain = oc.AdaptiveTest(bank.dimension("A")).simulate(500, 2, trace=True)
    assert (joint.rows.path["item"] == plain.rows.path["item"]).all()
    for figure in ("theta", "se", "lower", "upper", "true_theta"):
        assert getattr(joint, figure)[:, 0] == pytest.approx(getattr(plain, figure), abs=1e-6)
    assert (joint.stop == plain.stop).all()


@pytest.mark.parametrize(
    ("kind", "crossed", "r", "mean_error", "sd_error"),
    [
        ("plain", 0, 0.5, 0.01, 0.03),
        ("plain", 0, 0.85, 0.025, 0.08),
        ("mixed", 0, -0.4, 0.01, 0.03),
        ("graded", 0.7, 0.5, 0.01, 0.03),
        ("plain", 0.7, 0.5, 0.05, 0.15),
    ],
)
def test_scores_are_near_the_exact_posterior(kind, crossed, r, mean_error, sd_error):
    items = joint_items(kind, 90, 3, np.random.default_rng(1), crossed, reversed_share=0.2)
    bank = as_joint_bank(items, correlations=r)
    study = oc.AdaptiveTest(bank, max_items=15, composite="F1=1,F2=3").simulate(6, 1, trace=True)
    composite, shares = study.dimension("composite"), np.array([0.25, 0.75, 0])
    for person, steps in enumerate(np.split(study.rows.path, 6)):
        given = [items[item] for item in steps["item"]]
        mean, covariance = twin.joint_posterior(
            given, 1.7, steps["response"], equal_correlations(3, r), points=51
        )
        assert study.theta[person] == pytest.approx(mean, abs=mean_error)
        assert study.se[person] == pytest.approx(np.sqrt(covariance.diagonal()), rel=sd_error)
        assert composite.theta[person] == pytest.approx(shares @ mean, abs=mean_error)
        assert composite.se[person] ** 2 == pytest.approx(
            shares @ covariance @ shares, rel=2 * sd_error
        )


@pytest.mark.parametrize("design", [{}, {"max_items": 12}, {"borrow": False, "max_items": 12}])
def test_intervals_cover_95_percent(design):
    test = oc.AdaptiveTest(battery(4, 200, 0.7), composite="A=1,B=1,C=1,D=1", **design)
    study = test.simulate(10_000, 1)
    assert np.corrcoef(study.true_theta.T)[0, 1:] == pytest.approx(0.7, abs=0.02)
    for name, figures in study.summary()["by_dimension"].items():
        assert figures["coverage"] == pytest.approx(0.95, abs=0.012), name
    covered = (study.lower <= study.true_theta) & (study.true_theta <= study.upper)
    assert covered.mean() == pytest.approx(study.summary()["coverage"])


@pytest.mark.parametrize("scoring", ["eap", "map", "ml", "wle", "owen"])
def test_without_borrowing_each_score_is_that_of_its_own_items(scoring):
    populations = {"A": (0, 1), "B": (1, 2), "C": (-1, 0.5)}
    bank = battery(size=30, r=0.8).replace(population=populations)
    answers = oc.draw_responses(bank, np.random.default_rng(0).normal(size=(50, 3)), 1)
    answers[0, 1::3] = -1
    study = oc.score(bank, answers, borrow=False, scoring=scoring)
    for place, name in enumerate("ABC"):
        alone = oc.score(bank.dimension(name), answers[:, place::3], scoring=scoring)
        for figure in ("theta", "se", "lower", "upper"):
            expected = pytest.approx(getattr(alone, figure), abs=1e-3, rel=1e-3, nan_ok=True)
            assert getattr(study, figure)[:, place] == expected
        assert (study.flag[:, place] == alone.flag).all()
    assert np.isnan(study.theta[0, 1])


def test_scores_do_not_depend_on_the_order_of_the_answers():
    bank = battery(size=30, r=0.8)
    test = oc.AdaptiveTest(bank, max_items=30, select="random")
    study = test.simulate(200, 1)
    scored = test.score(oc.draw_responses(bank, study.true_theta, 1))
    assert scored.theta == pytest.approx(study.theta, abs=1e-4)
    assert scored.se == pytest.approx(study.se, abs=1e-4)


def test_reverse_worded_ratings_are_given_and_measure_as_their_mirror_images():
    items = joint_items("graded", 30, 2, np.random.default_rng(0))
    turned = [
        it | {"a": -it["a"], "b": it["b"][::-1]} if n % 3 else it for n, it in enumerate(items)
    ]
    forward, backward = (as_joint_bank(own, correlations=0.4) for own in (items, turned))
    answers = oc.draw_responses(forward, np.random.default_rng(1).normal(0, 3, (200, 2)), 1)
    mirrored = np.where(backward.a < 0, backward.categories - 1 - answers, answers)
    plain = oc.AdaptiveTest(forward, max_items=8).replay(answers, trace=True)
    worded = oc.AdaptiveTest(backward, max_items=8).replay(mirrored, trace=True)
    assert np.array_equal(paths(plain), paths(worded))
    assert worded.theta == pytest.approx(plain.theta, abs=1e-6)
    assert (worded.flag == plain.flag).all()
    assert {"all_lowest", "all_highest"} <= set(plain.flag.ravel())


def test_a_negative_slope_on_a_right_or_wrong_item_is_given_only_if_it_is_marked():
    bank = oc.Bank([1, -2, -2], [0, 0, 0], metric=1, attributes={"Reverse_Worded": ["", "", "Yes"]})
    assert oc.AdaptiveTest(bank, max_items=2).simulate(10, 1).exposure.tolist() == [1, 0, 1]


def test_answers_that_defy_steep_items_still_get_a_score_near_the_exact_one():
    bank = oc.generate_bank(
        60, dimensions=2, correlations=0.5, structure="cross-loading", slopes=(2, 5), seed=1
    )
    random = np.random.default_rng(0)
    answers = oc.draw_responses(bank, random.normal(size=(400, 2)), 1)
    answers ^= random.random(answers.shape) < 0.15
    theta, weights = twin.joint_grid(bank.correlations, points=101)
    right = 0.2 + 0.8 / (1 + np.exp(-1.7 * (theta @ bank.slopes.T - bank.a * bank.b)))
    logs = answers @ np.log(right).T + (1 - answers) @ np.log(1 - right + 1e-300).T
    posteriors = np.exp(logs - logs.max(axis=1, keepdims=True)) * weights
    errors = np.abs(oc.score(bank, answers).theta - posteriors @ theta / posteriors.sum(1)[:, None])
    assert np.median(errors) < 0.03
    assert errors.max() < 2
