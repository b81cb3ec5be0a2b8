"""People who come from several populations: named groups, forms, and tests with their own starts.

All parameters here are made up.
"""

import json

import numpy as np
import polars as pl
import pytest
from scipy import special

import owencat as oc


def grades(seed, people=1000, count=3, gap=1.0, length=30, shared=10, sds=None):
    """Grades `gap` apart, each on a form that shares some items with the next."""
    random = np.random.default_rng(seed)
    items = length * count - shared * (count - 1)
    a = random.uniform(0.8, 2, items)
    b = np.linspace(-1.5, gap * (count - 1) + 1.5, items) + random.normal(0, 0.3, items)
    grade = np.repeat(np.arange(count), people)
    theta = grade * gap + random.normal(size=len(grade)) * np.array(sds or [1] * count)[grade]
    scores = (random.random((len(grade), items)) < special.expit(a * (theta[:, None] - b))) * 1.0
    place = np.arange(items) - grade[:, None] * (length - shared)
    scores[(place < 0) | (place >= length)] = np.nan
    return a, b, grade, scores


def span(found, truth):
    return np.polyfit(truth, found, 1)[0]


def test_r_mirts_multiple_group_fit_is_matched():
    # R mirt 1.45.1: multipleGroup, 2PL, equal items with free means and variances, 121 points.
    _, _, grade, scores = grades(7, people=600, length=8, shared=4, sds=[1, 0.8, 1.3])
    found = oc.calibrate(scores, group=grade, reference="0", item_priors="none")
    assert found.log_likelihood == pytest.approx(-7911.232, abs=0.02)
    assert [group.mean for group in found.groups] == pytest.approx([0, 1.1, 2.279], abs=0.01)
    assert [group.sd for group in found.groups] == pytest.approx([1, 0.777, 1.456], abs=0.01)
    assert found.bank.a[::5] == pytest.approx([1.297, 2.15, 1.243, 1.415], abs=0.01)
    assert found.bank.b[::5] == pytest.approx([-2.114, 0.31, 1.199, 3.567], abs=0.02)
    errors = found.bank.attributes["a_se"][::5].astype(float)
    assert errors == pytest.approx([0.235, 0.234, 0.2, 0.284], rel=0.02)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("count", [3, 6])
def test_grades_keep_the_whole_scale(named, count):
    _, b, grade, scores = grades(2, people=1500, count=count)
    scores[np.random.default_rng(1).random(scores.shape) < 0.08] = np.nan
    found = oc.calibrate(scores, group=grade if named else None)
    assert found.converged
    # The unit is the SD of one grade.
    assert span(found.bank.b, b) == pytest.approx(1, abs=0.07)
    means = np.sort([group.mean for group in found.groups])
    assert np.diff(means) == pytest.approx(1, abs=0.2)
    assert found.bank.population.mean == pytest.approx(means.mean())
    assert found.bank.population.sd == pytest.approx(np.sqrt(1 + grade.var()), rel=0.07)


def test_the_reference_sets_the_scale_and_the_command_shows_the_groups(run, tmp_path):
    *_, grade, scores = grades(3, people=400)
    table = pl.DataFrame(scores, nan_to_null=True).cast(pl.Int8).with_columns(grade=grade + 3)
    table.write_csv(tmp_path / "answers.csv")
    command = f"calibrate {tmp_path}/answers.csv --group grade --reference 5 --no-diagnostics"
    groups = json.loads(run(command, "--json").out)["groups"]
    assert [(row["group"], row["people"]) for row in groups] == [("5", 400), ("3", 400), ("4", 400)]
    assert [row["mean"] for row in groups] == pytest.approx([0, -2, -1], abs=0.3)
    assert "The groups" in run(command).out


def test_forms_are_found_within_a_named_group():
    _, b, _, scores = grades(4, people=1500)
    found = oc.calibrate(scores, group=np.arange(len(scores)) % 2)
    assert len(found.groups) == 6
    assert span(found.bank.b, b) == pytest.approx(1, abs=0.1)


def test_tiny_groups_and_people_without_one_do_no_harm():
    _, b, _, scores = grades(5, count=1, people=2000)
    scores[:2] = 1
    labels = ["perfect"] * 2 + ["alone"] + [None] * 97 + ["most"] * 1900
    found = oc.calibrate(scores, group=labels)
    assert found.converged
    assert [group.group for group in found.groups] == ["most", "perfect", "alone", "(no group)"]
    assert span(found.bank.b, b) == pytest.approx(1, abs=0.07)


def test_groups_that_share_no_item_are_refused():
    *_, grade, scores = grades(6, people=100, count=2, shared=0)
    with pytest.raises(oc.InputError, match="no shared items lead from 1 to 0"):
        oc.calibrate(scores, group=grade)
    assert oc.calibrate(scores).groups == []


def test_forms_given_at_random_are_one_population():
    for seed in range(10):
        assert oc.calibrate(grades(seed, 150, gap=0)[3], standard_errors=False).groups == []


@pytest.mark.parametrize("routing", ["sum", "weighted", "partly at random", "noisy"])
@pytest.mark.parametrize("routes", [2, 3])
def test_the_routes_of_a_multistage_test_are_not_taken_for_groups(routing, routes):
    random = np.random.default_rng(routes)
    a = random.uniform(0.6, 2.2, 10 + 12 * routes)
    b = np.append(np.linspace(-1, 1, 10), np.linspace(-2, 2, 12 * routes))
    theta = random.normal(size=4000)
    scores = (random.random((4000, len(a))) < special.expit(a * (theta[:, None] - b))) * 1.0
    points = scores[:, :10] @ (a[:10] if routing == "weighted" else np.ones(10))
    points += random.normal(0, 0.7 if routing == "noisy" else 0, 4000)
    route = np.searchsorted(np.quantile(points, np.arange(1, routes) / routes), points)
    if routing == "partly at random":
        route[:600] = random.integers(routes, size=600)
    scores[:, 10:][np.arange(12 * routes) // 12 != route[:, None]] = np.nan
    found = oc.calibrate(scores)
    assert found.groups == []
    assert span(found.bank.b, b) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("design", [{"randomesque": 5}, {"randomesque": 15}, {"max_exposure": 0.6}])
def test_passages_that_are_chosen_partly_by_chance_are_not_forms(design):
    random, passage = np.random.default_rng(1), np.arange(50) // 10
    a, b = random.uniform(1, 2, 50), 0.6 * passage - 1.2 + random.normal(0, 0.4, 50)
    bank = oc.Bank(a, b, metric=1, attributes={"passage": passage})
    test = oc.AdaptiveTest(bank, passages="passage", max_items=20, **design)
    found = oc.calibrate(test.simulate(3000, seed=1, trace=True).trace())
    assert found.groups == []
    places = [found.bank.positions[name] for name in bank.ids]
    assert np.median(found.bank.a[places] / a) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("fault", ["early stops", "omissions", "schools", "shuffled log"])
def test_forms_are_found_in_untidy_responses(fault):
    _, b, grade, scores = grades(7)
    random, schools = np.random.default_rng(7), None
    if fault == "early stops":
        last = 20 * grade + np.where(random.random(3000) < 0.15, random.integers(12, 30, 3000), 30)
        scores[np.arange(70) >= last[:, None]] = np.nan
    elif fault == "omissions":
        scores[random.random(scores.shape) < 0.25] = np.nan
    elif fault == "schools":
        schools = random.integers(30, size=3000)
    else:
        people, items = random.permutation(np.argwhere(~np.isnan(scores))).T
        log = pl.DataFrame({"id": people, "item": items + 1, "response": scores[people, items]})
        scores = oc.read_responses(log, oc.Bank(1, b, metric=1))
    found = oc.calibrate(scores, "2pl", group=schools, standard_errors=False)
    unit = found.sd / np.sqrt(1 + grade.var())
    assert span(found.bank.b, b) / unit == pytest.approx(1, abs=0.06)


def test_forms_that_share_no_items_are_compared_through_their_anchors():
    a, b, _, scores = grades(8, length=25, shared=0)
    anchor = oc.Bank(a, b, metric=1).subset(np.flatnonzero(np.arange(75) % 4 == 0))
    found = oc.calibrate(scores, anchor=anchor)
    assert sorted(group.mean for group in found.groups) == pytest.approx([0, 1, 2], abs=0.1)


def test_no_adaptive_log_is_taken_for_forms():
    random = np.random.default_rng(0)
    for seed in range(60):
        size = int(random.choice([8, 12, 20, 30, 60]))
        model = random.choice(["rasch", "2pl", "3pl", "graded"])
        design = {
            "max_items": int(random.integers(3, size)),
            "se": random.choice([None, 0.3, 0.45]),
        }
        design["select"] = random.choice(["owen", "owen", "difficulty", "stratified", "fixed"])
        design["randomesque"] = 1 if design["select"] == "fixed" else int(random.choice([1, 3]))
        design["passages"] = random.choice([None, None, "group"])
        bank = oc.generate_bank(size, model=model, groups=3, seed=seed)
        test = oc.AdaptiveTest(bank, **design)
        log = test.simulate(int(random.choice([300, 3000])), seed=seed, trace=True).trace()
        found = oc.calibrate(log, max_iterations=1, standard_errors=False)
        assert found.groups == [], (seed, size, model, design)


def logs_with_starts(columns, absent=0.0):
    random = np.random.default_rng(1)
    bank = oc.generate_bank(40, model="2pl", slopes=(0.7, 1.1), difficulties=(-2, 2), seed=1)
    theta = random.normal(size=8000)
    start = 0.9 * (0.9 * theta + np.sqrt(1 - 0.9**2) * random.normal(size=len(theta)))
    priors = pl.DataFrame(dict(zip(columns, [start, np.full(len(theta), 0.44)], strict=True)))
    priors = priors.with_row_index("id", 1).filter(random.random(len(theta)) >= absent)
    test = oc.AdaptiveTest(bank, max_items=10, randomesque=5)
    return bank, priors, test.simulate(population=theta, priors=priors, seed=1, trace=True).trace()


def slope_ratio(found, truth):
    return np.median(found.bank.a / (1.7 * truth.a[list(map(truth.index_of, found.bank.ids))]))


@pytest.mark.parametrize("absent", [0, 0.4])
@pytest.mark.parametrize("columns", [("theta", "se"), ("mean", "sd")])
def test_logs_with_own_starts_give_the_true_slopes(columns, absent, tmp_path):
    truth, _, log = logs_with_starts(columns, absent)
    oc.write_table(log, tmp_path / "log.csv")
    found = oc.calibrate(tmp_path / "log.csv")
    assert slope_ratio(found, truth) == pytest.approx(1, abs=0.04)
    assert found.groups[0].start_r == pytest.approx(0.9, abs=0.02)
    assert found.bank.population == pytest.approx((0, 1), abs=0.05)


def test_the_starts_can_come_in_a_file_of_their_own():
    truth, priors, log = logs_with_starts(("mean", "sd"))
    bare = log.drop("start_theta")
    assert slope_ratio(oc.calibrate(bare), truth) < 0.9
    assert oc.calibrate(bare, priors=priors).bank.a == pytest.approx(oc.calibrate(log).bank.a)


def test_standard_errors_with_groups_starts_and_anchors_match_the_numerical_curvature():
    random = np.random.default_rng(8)
    a, b = random.uniform(1, 2, 6), np.linspace(-1, 1.5, 6)
    group, start = np.repeat([0, 1], [500, 300]), random.normal(size=800)
    theta = 0.3 + 0.7 * group + 0.7 * start + 0.8 * random.normal(size=800)
    scores = (random.random((800, 6)) < special.expit(a * (theta[:, None] - b))) * 1
    found = oc.calibrate(
        scores,
        group=group,
        priors={"theta": start},
        anchor=oc.Bank(a[:3], b[:3], metric=1),
        item_priors="none",
    )
    nodes, x = np.linspace(-8, 9, 120), np.clip(start, -3, 3)

    def log_likelihood(free):
        slopes, difficulties = np.append(a[:3], free[:3]), np.append(b[:3], free[3:6])
        intercept, pull, sd = free[6:].reshape(2, 3)[group].T[:, :, None]
        logits = slopes[:, None] * (nodes - difficulties[:, None])
        logged = scores @ special.log_expit(logits) + (1 - scores) @ special.log_expit(-logits)
        logged -= ((nodes - intercept - pull * x[:, None]) / sd) ** 2 / 2 + np.log(sd)
        return special.logsumexp(logged, axis=1).sum()

    best = [*found.bank.a[3:], *found.bank.b[3:]]
    for number, own in enumerate(found.groups):
        pull = own.sd * own.start_r / x[group == number].std()
        residual = own.sd * np.sqrt(1 - own.start_r**2)
        best += [own.mean - pull * x[group == number].mean(), pull, residual]
    steps = np.eye(12) * 1e-3
    curvature = [
        [
            sum(s * t * log_likelihood(best + s * one + t * two) for s in (1, -1) for t in (1, -1))
            for one in steps
        ]
        for two in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(curvature) / -4e-6)))
    stated = [float(se) for name in ("a_se", "b_se") for se in found.bank.attributes[name][3:]]
    assert stated == pytest.approx(errors[:6], rel=0.01)
