"""Plausible values, against integration by brute force, R mirt and abilities that are known."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import optimize, special, stats

import owencat as oc
from owencat.cli.main import main

A, B, C = np.array([1.2, 0.8, 1.5, 1.0, 1.8, 0.9, 1.3, 1.1]), np.linspace(-1.5, 2, 8), 0.15
BANK = oc.Bank(A, B, C, metric=1)
GRID = np.linspace(-9, 9, 1801)


def chances(theta, a=A, b=B, c=C):
    return c + (1 - c) * special.expit(a * (np.asarray(theta)[..., None] - b))


def likelihoods(scores, p):
    return np.exp(scores @ np.log(p).T + (1 - scores) @ np.log1p(-p).T)


def draws_of(study, ability=""):
    return study.frame().select(pl.col(rf"^pv\d+{ability}$")).to_numpy()


def figures_of(study):
    return study.summary()["plausible_values"]


@pytest.fixture(scope="module")
def survey():
    """Made-up answers of people whose ability is 0.3 + 0.5·g + 0.4·x, with a residual SD of 1.1."""
    random = np.random.default_rng(7)
    g, x = random.integers(0, 2, 2000), random.normal(size=2000).round(2)
    theta = 0.3 + 0.5 * g + 0.4 * x + 1.1 * random.normal(size=2000)
    scores = (random.random((2000, 8)) < chances(theta)).astype(int)
    return pl.DataFrame(scores, schema=list(BANK.ids)).with_columns(g=g, x=x)


def regression_of(draws, survey):
    predictors = np.column_stack([np.ones(len(survey)), survey["g"], survey["x"]])
    coefficients, squares, *_ = np.linalg.lstsq(predictors, draws)
    return [*coefficients.mean(axis=1), squares.mean() / len(survey)]


def test_draws_follow_a_posterior_with_two_peaks():
    a, b, scores = np.full(4, 6.0), np.full(4, 1.8), np.ones(4)
    study = oc.score(oc.Bank(a, b, 0.35, metric=1), scores.astype(int), plausible_values=4000)
    mass = likelihoods(scores, chances(GRID, a, b, 0.35).clip(max=1 - 1e-15)) * stats.norm.pdf(GRID)
    assert np.count_nonzero((mass[1:-1] > mass[2:]) & (mass[1:-1] > mass[:-2])) == 2
    below = (mass.cumsum() - mass / 2) / mass.sum()
    assert stats.kstest(draws_of(study)[0], lambda x: np.interp(x, GRID, below)).pvalue > 0.01


def test_draws_of_two_abilities_follow_their_joint_posterior():
    slopes, b = np.array([[3.0, 0], [2.5, 0], [0, 2.0], [1.5, 1.5]]), np.array([1, 1.5, -1, 0.5])
    bank = oc.Bank(slopes, b, 0.2, metric=1, dimensions=["u", "v"], correlations=0.6)
    scores = np.array([1, 1, 0, 1])
    points = np.stack(np.meshgrid(GRID[::10], GRID[::10]), axis=-1).reshape(-1, 2)
    p = 0.2 + 0.8 * special.expit(points @ slopes.T - np.linalg.norm(slopes, axis=1) * b)
    mass = likelihoods(scores, p.clip(max=1 - 1e-15))
    mass *= stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).pdf(points)
    study = oc.score(bank, np.tile(scores, (25, 1)), plausible_values=400)
    drawn = np.column_stack([draws_of(study, f"_{name}").ravel() for name in "uv"])
    mean = np.average(points, 0, mass)
    assert drawn.mean(axis=0) == pytest.approx(mean, abs=0.03)
    assert np.cov(drawn.T) == pytest.approx(np.cov(points.T, aweights=mass), abs=0.04)
    # A normal approximation would have no skew.
    skew = np.average((points - mean) ** 3, 0, mass)
    assert abs(skew[0]) > 0.1
    assert ((drawn - drawn.mean(axis=0)) ** 3).mean(axis=0) == pytest.approx(skew, abs=0.05)


def test_the_regression_is_that_of_mirt(survey):
    # From R's mirt(y, 1, "3PL", covdata, formula = ~g + x), with the items held fixed.
    study = oc.score(BANK, survey, plausible_values=200, covariates="g,x")
    expected = [0.2275, 0.5565, 0.4038, 1.2153]
    assert regression_of(draws_of(study), survey) == pytest.approx(expected, abs=0.02)


def test_the_mean_and_sd_have_the_errors_of_a_naive_weighted_fit(survey):
    weights = np.random.default_rng(1).lognormal(0, 0.7, len(survey))
    of_answers = likelihoods(survey[:, :8].to_numpy(), chances(GRID[::10]))

    def logs(at):
        return np.log(of_answers @ stats.norm.pdf(GRID[::10], *at))

    best = optimize.minimize(lambda at: -weights @ logs(at), [0, 1], method="Nelder-Mead").x
    scores = np.array([logs(best + step) - logs(best - step) for step in np.eye(2) * 1e-4]) / 2e-4
    influence = np.linalg.solve(scores * weights @ scores.T, scores * weights)
    study = oc.score(BANK, survey.with_columns(w=weights), plausible_values=300, weights="w")
    found = figures_of(study)["population"]
    assert [found["mean"], found["sd"]] == pytest.approx(best, abs=0.01)
    errors = np.linalg.norm(influence, axis=1)
    assert [found["mean_se"], found["sd_se"]] == pytest.approx(errors, rel=0.1)
    assert found["people"] == 2000


def test_the_summary_is_rubins_rules_on_the_columns(survey):
    study = oc.score(BANK, survey, plausible_values=5, group="g", reference=0, cuts=1)
    first, second = (draws_of(study)[survey["g"].to_numpy() == g] for g in (0, 1))
    gaps = second.mean(axis=0) - first.mean(axis=0)
    within = np.mean(stats.sem(first) ** 2 + stats.sem(second) ** 2)
    between = 1.2 * gaps.var(ddof=1)
    found = figures_of(study)["groups"]["1"]
    assert found["gap"] == pytest.approx(gaps.mean())
    assert found["gap_se"] == pytest.approx(np.sqrt(within + between))
    reach = stats.t.ppf(0.975, 4 * (1 + within / between) ** 2) * found["gap_se"]
    assert found["gap_upper"] - found["gap"] == pytest.approx(reach, rel=0.01)
    assert found["sd"] == pytest.approx(second.std(axis=0, ddof=1).mean())
    assert found["above"][0]["share"] == pytest.approx((second >= 1).mean())


def test_the_size_of_sampling_weights_does_not_matter(survey):
    weights = np.random.default_rng(1).uniform(1, 5, len(survey))
    small, large = (
        oc.score(BANK, survey.with_columns(w=weights * n), plausible_values=3, weights="w")
        for n in (1, 1000)
    )
    assert figures_of(large)["population"] == pytest.approx(figures_of(small)["population"], 1e-4)


def test_frequencies_count_people(survey):
    everyone = survey[:, :8]
    patterns = everyone.group_by(BANK.ids, maintain_order=True).len("n")
    listed = figures_of(oc.score(BANK, everyone, plausible_values=200))
    counted = figures_of(oc.score(BANK, patterns, plausible_values=200, weights="n"))
    assert counted["weighting"] == "frequency"
    assert counted["population"] == pytest.approx(listed["population"], abs=0.012)
    assert counted["population"]["sd_se"] == pytest.approx(listed["population"]["sd_se"], 0.15)


def test_draws_depend_on_the_seed_alone_and_change_no_score(survey):
    many = pl.concat([survey] * 5)
    one = oc.score(BANK, many, plausible_values=2, group="g", threads=1).frame()
    assert_frame_equal(one, oc.score(BANK, many, plausible_values=2, group="g", threads=3).frame())
    assert_frame_equal(one.drop("pv1", "pv2"), oc.score(BANK, many).frame())
    by_ml = oc.score(BANK, many, plausible_values=2, group="g", scoring="ml").frame()
    assert by_ml["pv2"].equals(one["pv2"])
    other = oc.score(BANK, many, plausible_values=2, group="g", seed=1).frame()
    assert (other["pv1"] != one["pv1"]).all()


def test_a_population_far_from_the_prior_is_found():
    theta = np.random.default_rng(1).normal(650, 40, 3000)
    bank = oc.Bank(np.full(20, 0.02), np.linspace(500, 750, 20), metric=1)
    study = oc.score(bank, oc.draw_responses(bank, theta, 1), plausible_values=5, prior=(500, 100))
    percentiles = np.percentile(draws_of(study), [5, 50, 95])
    assert percentiles == pytest.approx(np.percentile(theta, [5, 50, 95]), abs=4)


def test_several_abilities_get_the_peoples_own_correlations():
    bank = oc.generate_bank(24, model="3pl", groups=2, seed=1).replace(dimensions="group")
    covariance = [[1.5, 0.9], [0.9, 1.0]]
    theta = np.random.default_rng(1).multivariate_normal([0.5, -0.3], covariance, 5000)
    names, answers = bank.dimensions, oc.draw_responses(bank, theta, 1)
    study = oc.score(bank, answers, plausible_values=4, composite=dict.fromkeys(names, 1), cuts=0)
    drawn = np.array([draws_of(study, f"_{name}").ravel() for name in names])
    assert np.cov(drawn) == pytest.approx(np.cov(theta.T), abs=0.1)
    assert draws_of(study, "_composite").ravel() == pytest.approx(drawn.mean(axis=0))
    (above,) = figures_of(study.dimension("composite"))["population"]["above"]
    assert above["share"] == pytest.approx((theta.sum(axis=1) >= 0).mean(), abs=0.02)


def test_a_bifactor_models_abilities_stay_uncorrelated():
    bank = oc.generate_bank(30, dimensions=4, structure="bifactor", seed=1)
    theta = np.random.default_rng(1).normal(0, [1.3, 0.8, 0.8, 0.8], (3000, 4))
    study = oc.score(bank, oc.draw_responses(bank, theta, 1), plausible_values=5)
    drawn = [draws_of(study, f"_{name}").ravel() for name in bank.dimensions]
    assert np.cov(drawn) == pytest.approx(np.cov(theta.T), abs=0.2)


def test_simulated_tests_that_start_from_earlier_results_keep_the_spread():
    earlier = {"theta": np.random.default_rng(1).normal(0.5, 1.2, 4000), "se": np.full(4000, 0.5)}
    test = oc.AdaptiveTest("urry-b", max_items=4, pretest=["1", "2"])
    study = test.simulate(seed=1, priors=earlier, plausible_values=5)
    assert figures_of(study)["covariates"] == ["priors: theta"]
    assert study.theta.std() < study.true_theta.std() - 0.15
    assert draws_of(study).std() == pytest.approx(study.true_theta.std(), abs=0.05)
    assert study.rows.path is None


def test_a_replay_draws_from_the_answers_that_its_test_used(survey):
    replayed = oc.AdaptiveTest(BANK, max_items=4).replay(survey, trace=True, plausible_values=3)
    used = replayed.trace().select("id", "item", "response")
    assert draws_of(replayed) == pytest.approx(draws_of(oc.score(BANK, used, plausible_values=3)))


def test_a_few_people_keep_their_own_priors_and_give_no_figures(survey, caplog):
    priors = np.array([[-2, 0.3], [2, 2.0]])
    study = oc.score(BANK, survey[:2], plausible_values=2000, priors=priors)
    assert draws_of(study).mean(axis=1) == pytest.approx(study.theta, abs=0.08)
    assert draws_of(study).std(axis=1) == pytest.approx(study.se, rel=0.06)
    assert "population" not in figures_of(study)
    assert "takes 30 people" in caplog.text


def test_people_with_no_scored_answers_get_no_draws(survey):
    answers = oc.read_responses(survey, BANK)
    scores = answers.scores.copy()
    scores[0], scores[1, 1:] = -1, -1
    study = oc.score(BANK, replace(answers, scores=scores), plausible_values=2, pretest="1")
    assert np.isnan(draws_of(study)).all(axis=1).nonzero()[0].tolist() == [0, 1]
    assert figures_of(study)["population"]["people"] == 1998
    nobody = oc.score(BANK, replace(answers, scores=scores).part(0, 1), plausible_values=2)
    assert np.isnan(draws_of(nobody)).all()


def test_covariates_may_be_missing_repeated_or_words(survey):
    gaps = pl.when(pl.int_range(pl.len()) % 10 > 0)
    words = pl.col("g").replace_strict({0: "north", 1: "South"})
    table = survey.with_columns(part=gaps.then("x"), twice=2 * pl.col("x"), area=gaps.then(words))
    study = oc.score(BANK, table, plausible_values=50, group="area", covariates="part,twice,x,g")
    assert set(figures_of(study)["groups"]) == {"north", "South", "(no group)"}
    assert regression_of(draws_of(study), survey)[:3] == pytest.approx([0.23, 0.56, 0.4], abs=0.03)


def test_one_draw_has_no_standard_errors_and_an_inputs_own_draws_are_kept(survey):
    study = oc.score(BANK, survey.with_columns(pv1=pl.lit("old")), plausible_values=1)
    assert figures_of(study)["population"]["mean_se"] is None
    assert study.frame()["input_pv1"][0] == "old"


def test_the_command_line_joins_a_log_to_a_table_of_people(survey, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = survey.with_row_index("id")
    oc.write_bank(BANK, "bank.csv")
    log = table.unpivot(BANK.ids, index="id", variable_name="item", value_name="response")
    log.write_csv("log.csv")
    table.select("id", "g", "x").reverse().write_csv("people.csv")
    (tmp_path / "survey.toml").write_text(
        'bank = "bank.csv"\nplausible_values = 3\ngroup = "g"\ncovariates = ["x"]\n'
        'background = "people.csv"\n'
    )
    assert main(["score", "survey.toml", "log.csv", "--out", "out.csv", "--json"]) == 0
    study = oc.score(BANK, survey, plausible_values=3, group="g", covariates="x")
    printed = json.loads(capsys.readouterr().out)["plausible_values"]
    assert printed["groups"]["0"] == pytest.approx(figures_of(study)["groups"]["0"], 1e-4)
    written = pl.read_csv("out.csv").select("pv1", "pv2", "pv3").to_numpy()
    assert written == pytest.approx(draws_of(study), abs=1e-3)
    for words in (["replay", "survey.toml", "log.csv"], ["simulate", "survey.toml"]):
        assert main([*words, "--max-items", "4"]) == 0
        assert "from 3 plausible values" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plausible_values": None, "group": "g"}, "group is for plausible values"),
        ({"covariates": "age"}, "age"),
        ({"covariates": "typed"}, "has numbers, and also 'unknown'"),
        ({"covariates": "z", "background": {"id": [1], "z": ["NA"]}}, "nobody has a value"),
        ({"factors": "x"}, "coefficients, and 2,000 people can support 400"),
        ({"group": "x"}, "must hold 2 to 100 groups"),
        ({"weighting": "sampling"}, "weighting needs weights"),
    ],
)
def test_bad_conditioning_is_refused(survey, options, message):
    typed = survey["x"].cast(pl.String).scatter(5, "unknown")
    with pytest.raises(oc.InputError, match=message):
        oc.score(BANK, survey.with_columns(typed=typed), **{"plausible_values": 2, **options})


@pytest.mark.parametrize("abilities", [["theta"], ["x", "y"]])
def test_a_studys_report_has_the_population(abilities, tmp_path):
    bank = BANK
    if len(abilities) > 1:
        bank = BANK.replace(attributes={"area": abilities * 4}, dimensions="area", correlations=0.5)
    oc.write_bank(bank, tmp_path / "bank.csv")
    options = ["--examinees", "100", "--seed", "1", "--plausible-values", "3", "--report"]
    main(["simulate", str(tmp_path / "bank.csv"), *options, str(tmp_path / "study.html")])
    page = (tmp_path / "study.html").read_text(encoding="utf-8")
    for name in abilities:
        assert f"s {name}, from 3 plausible values" in page
