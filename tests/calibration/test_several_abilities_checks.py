"""The diagnostics of banks with several abilities, on made-up banks whose truth is known."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy import special

import owencat as oc
from owencat.diagnostics.checks import Diagnostics
from owencat.diagnostics.dif import Groups
from owencat.diagnostics.item_fit import Estimated
from owencat.diagnostics.keys import Choices
from owencat.diagnostics.sites import Sites

AREAS = np.repeat(["x", "y", "z"], 8)


def made_up(kind="2pl", seed=0, r=0.6):
    rng = np.random.default_rng(seed)
    a, b, model = rng.lognormal(0.4, 0.2, 24), rng.normal(0, 0.8, 24), "dichotomous"
    if kind == "bifactor":
        specific = 0.7 * a[:, None] * (AREAS[:, None] == ["x", "y", "z"])
        return oc.Bank(np.column_stack([a, specific]), b, metric=1, dimensions=list("gxyz"))
    if kind == "graded":
        a[::4] *= -1
        b, model = b[:, None] / 2 + np.outer(np.sign(a), [-1, 0, 1]), "graded"
    areas = {"attributes": {"area": AREAS}, "dimensions": "area", "correlations": r}
    return oc.Bank(a, b, metric=1, model=model, **areas)


def draw(bank, people=1500, seed=0):
    rng = np.random.default_rng(seed + 100)
    theta = rng.multivariate_normal(np.zeros(len(bank.dimensions)), bank.correlations, people)
    return theta, oc.draw_responses(bank, theta, seed)


def diagnose(bank, scores, **more):
    fixed = np.zeros(len(bank), dtype=bool)
    return Diagnostics(bank, oc.read_responses(scores, bank), Estimated(*[fixed] * 3), **more)


def flags(found):
    return found.flags.select("item", "flag").rows()


@pytest.mark.parametrize("kind", ["2pl", "graded", "bifactor"])
def test_sound_items_keep_the_false_alarm_rates(kind):
    raised, curve_p, pair_p = Counter(), [], []
    for seed in range(12):
        bank = made_up(kind, seed)
        theta, scores = draw(bank, 1000, seed)
        focal = theta[:, 0] + np.random.default_rng(seed).normal(0, 3, 1000) > 0
        found = diagnose(bank, scores, groups=Groups(["a", "b"], focal.astype(int)))
        raised.update(set(found.flags["flag"]))
        curve_p += found.items["curve_p"].to_list()
        pair_p += found.pairs["p"].to_list()
    assert max(raised.values(), default=0) <= 2
    assert 0.015 < np.mean(np.array(curve_p) < 0.05) < 0.09
    assert 0.015 < np.mean(np.array(pair_p) < 0.05) < 0.06


@pytest.mark.parametrize("kind", ["2pl", "bifactor"])
def test_posteriors_match_importance_sampling(kind):
    bank = made_up(kind)
    scores, theta = draw(bank, 20)[1], draw(bank, 200_000, seed=1)[0]
    logits = theta @ bank.slopes.T - bank.a * bank.b
    weights = special.softmax(scores @ logits.T - np.logaddexp(0, logits).sum(axis=1), axis=1)
    sites = Sites(bank, oc.read_responses(scores, bank).long())
    assert sites.means == pytest.approx(weights @ theta, abs=0.04)
    sds = np.sqrt(weights @ theta**2 - (weights @ theta) ** 2)
    assert np.diagonal(sites.covariances, 0, 1, 2) ** 0.5 == pytest.approx(sds, abs=0.04)


def test_each_ability_has_the_figures_of_its_own_bank():
    bank = made_up().replace(population=[(1, 2), (0, 1), (-0.5, 0.7)])
    theta = draw(bank, 4000)[0] * [2, 1, 0.7] + [1, 0, -0.5]
    scores = oc.draw_responses(bank, theta, 0)
    whole, study = diagnose(bank, scores), oc.score(bank, scores)
    assert flags(whole) == []
    assert whole.items["dimension"].to_list() == list(AREAS)
    for place, row in enumerate(whole.abilities.to_dicts()):
        part = bank.dimension(row["dimension"])
        own = diagnose(part, scores[:, row["dimension"] == AREAS], population=part.population)
        assert (row["own_reliability"], row["alpha"]) == (own.reliability, own.alpha)
        rows = whole.items.filter(dimension=row["dimension"])
        assert rows.select("rest_r", "s_x2").equals(own.items.select("rest_r", "s_x2"))
        true = np.corrcoef(study.theta[:, place], theta[:, place])[0, 1] ** 2
        assert row["reliability"] == pytest.approx(true, abs=0.02)


@pytest.mark.parametrize("kind", ["2pl", "bifactor"])
def test_dependence_across_abilities_and_misfit_are_found(kind):
    bank = made_up(kind)
    theta, scores = draw(bank, 3000)
    rng = np.random.default_rng(1)
    # Two items share their luck, which leaves each one's curve as it was.
    logits = (theta @ bank.slopes.T - bank.a * bank.b)[:, [0, 12]]
    scores[:, [0, 12]] = logits > rng.logistic(size=(3000, 1))
    scores[:, 20] |= rng.random(3000) < 0.3
    found = diagnose(bank, scores)
    assert found.pairs.filter("flagged").select("item", "other").rows() == [("1", "13")]
    assert found.flags.filter(flag="misfit")["item"][0] == "21"


def test_dif_is_found_on_the_items_own_ability():
    bank, focal = made_up(), np.arange(3000) % 2
    scores = oc.draw_responses(bank, draw(bank, 3000)[0] + np.outer(focal - 0.5, [1, 0, -1]), 0)
    scores[::4, 9] = 0
    dif = diagnose(bank, scores, groups=Groups(["a", "b"], focal)).dif
    assert dif.filter("flagged").select("item", "dimension").rows() == [("10", "y")]


def test_an_item_in_the_wrong_ability_is_flagged():
    bank = made_up()
    areas, slopes = AREAS.copy(), bank.a.copy()
    areas[3], slopes[3] = "z", slopes[3] / 2
    found = diagnose(bank.replace(a=slopes, attributes={"area": areas}), draw(bank)[1])
    assert found.flags.filter(flag="dimension").rows() == [
        ("4", "dimension", "follows x more than z")
    ]


def test_abilities_that_are_one_get_a_caution():
    bank = made_up(r=[[1, 0.97, 0.5], [0.97, 1, 0.5], [0.5, 0.5, 1]])
    (caution,) = diagnose(bank, draw(bank)[1]).cautions
    assert "as good as one: x and y (r = 0.97)." in caution


def test_a_wrong_key_is_found_even_if_the_item_was_left_out():
    bank = made_up()
    chosen = draw(bank)[1]
    scores = chosen.copy()
    scores[:, 10] = 1 - scores[:, 10]
    people, items = np.indices(chosen.shape).reshape(2, -1)
    choices = Choices(bank.ids, ["B", "A"], people, items, chosen.ravel(), scores.ravel())
    for kept in (np.arange(24), np.delete(np.arange(24), 10)):
        options = diagnose(bank.subset(kept), scores[:, kept], choices=choices).options
        assert options.filter("likely_key").select("item", "option").rows() == [("11", "A")]


def test_reverse_worded_items_are_not_flagged_and_count_backwards():
    battery = made_up("graded")
    scores = draw(battery)[1]
    straight = np.where(battery.a < 0, 3 - scores, scores)[:, :8]
    rest_r = [np.corrcoef(own, straight.sum(axis=1) - own)[0, 1] for own in straight.T]
    one = battery.dimension("x")
    for found in (diagnose(battery, scores), diagnose(one, scores[:, :8])):
        assert flags(found) == []
        assert found.items["rest_r"][:8].to_list() == pytest.approx(rest_r)
        assert found.notes[0].startswith("Reverse-worded items count backwards")


def test_what_a_bifactor_bank_lacks_is_said():
    bank = made_up("bifactor")
    found = diagnose(bank, draw(bank)[1], groups=Groups(["a", "b"], np.arange(1500) % 2))
    assert found.dif is None
    assert "S-X², alpha, DIF and item-rest correlations are not computed" in found.notes[0]
    assert found.abilities["items"].to_list() == [24, 8, 8, 8]


def test_gaps_an_unanswered_ability_and_a_sample():
    bank = made_up()
    scores = draw(bank)[1]
    scores[:, 16:] = scores[:50] = scores[50:500, :8] = -1
    found = diagnose(bank, scores, sample=10_000)
    assert flags(found) == []
    assert found.abilities["own_reliability"].is_null().to_list() == [False, False, True]
    assert found.notes[0].startswith("The diagnostics use a random")


@pytest.mark.parametrize("kind", ["2pl", "graded"])
def test_person_fit_keeps_its_rate_and_finds_careless_people(kind):
    bank = made_up(kind)
    scores = draw(bank, 4200)[1]
    scores[:200] = np.random.default_rng(0).integers(bank.categories, size=(200, 24))
    table = oc.person_fit(bank, scores)
    assert table["person_fit"][200:].mean() == pytest.approx(0, abs=0.06)
    assert 0.035 < (table["person_fit_p"][200:] < 0.05).mean() < 0.06
    assert (table["person_fit_p"][:200] < 0.05).mean() > 0.5


def test_person_fit_is_refused_where_it_would_be_wrong():
    scores = draw(made_up(), 10)[1]
    with pytest.raises(oc.InputError, match="items that load on several"):
        oc.person_fit(made_up("bifactor"), scores)
    with pytest.raises(oc.InputError, match="cannot use ml"):
        oc.person_fit(made_up(), scores, scoring="ml", borrow=False)


def test_a_calibration_reports_a_misplaced_item_and_each_ability(tmp_path):
    bank, areas = made_up("graded"), AREAS.copy()
    areas[3] = "z"
    questions = pl.DataFrame({"id": bank.ids, "area": areas})
    groups = np.arange(1500) % 2
    result = oc.calibrate(draw(bank)[1], questions=questions, dimensions="area", group=groups)
    assert result.diagnostics.flags.filter(flag="dimension")["item"].to_list() == ["4"]
    assert result.several_abilities is None
    assert [row["items"] for row in result.summary()["by_dimension"]] == [7, 9, 8]
    oc.report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Belongs to another ability: item 4." in page
    assert "from its own items" in page
    assert "r with x" in page
