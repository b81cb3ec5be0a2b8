"""Differential functioning: the textbook's figures, no false alarms, and planted faults found."""

import numpy as np
import polars as pl
import pytest
import textbook as book
from pytest import approx  # noqa: PT013

import owencat as oc
from owencat.diagnostics.dif import Groups, compare_groups, dif_causes, ets_classes
from owencat.diagnostics.mantel_haenszel import Tables, contrast
from owencat.diagnostics.posteriors import Posteriors


def compared(made_up, scores, group):
    """On the true bank. Group 0 is the reference."""
    bank, group = oc.Bank(**made_up), np.asarray(group, dtype=int)
    posteriors = Posteriors(bank, oc.read_responses(scores, bank), 0, 1.3)
    return compare_groups(posteriors, Groups([f"g{n}" for n in range(group.max() + 1)], group))


def flagged(dif):
    return [int(item) - 1 for item in dif.table.filter("flagged")["item"]]


def of_counts(reference, focal):
    reference, focal = (np.array(counts, dtype=float, ndmin=3) for counts in (reference, focal))
    return contrast(Tables(reference, focal, np.arange(reference.shape[1])))


def two_groups(model, items, people, seed=0):
    """The focal group is an SD lower."""
    rng, focal = np.random.default_rng(seed + 100), np.arange(people) % 2 == 1
    return book.made_up(model, items, seed), rng.normal(size=people) + 0.5 - focal, focal, rng


def test_penicillin_in_rabbits_is_as_in_r():
    """Agresti's (1990) example, as `mantelhaen.test` prints it."""
    at_once = [[6, 0], [3, 3], [0, 6], [1, 5], [0, 2]]
    delayed = [[5, 0], [6, 0], [4, 2], [0, 6], [0, 5]]
    found = of_counts(at_once, delayed)
    assert found.chi2[0] == approx(3.9286, abs=5e-5)
    ends = found.delta + np.array([1, 0, -1]) * 1.959964 * found.delta_se
    assert np.exp(ends / -2.35) == approx([1.026713, 7, 47.725133], rel=1e-6)


def test_liu_and_agrestis_error_is_the_mean_of_both_directions():
    reference, focal = np.random.default_rng(0).integers(1, 9, (2, 5, 4)) * [
        [[1, 1, 2, 3]],
        [[1] * 4],
    ]
    logs, rising = book.liu_agresti(focal, reference)
    _, falling = book.liu_agresti(focal[:, ::-1], reference[:, ::-1])
    found = of_counts(reference, focal)
    assert found.delta[0] == approx(-2.35 * logs)
    assert found.delta_se[0] == approx(2.35 * np.sqrt((rising + falling) / 2))


@pytest.mark.parametrize(("strata", "size"), [(3, 150), (150, 3)])
def test_the_error_is_the_spread_over_samples_in_large_strata_and_in_small(strata, size):
    rng, levels = np.random.default_rng(0), np.linspace(-1, 1, strata)
    item = {"a": np.ones(1), "b": np.array([[-1.0, 0, 1]]), "c": np.zeros(1)}
    chances = (book.chances(item, levels - shift)[:, 0] for shift in (0, 0.8))
    found = of_counts(*(rng.multinomial(size, own, (3000, strata)) for own in chances))
    assert found.delta.mean() == approx(-2.35 * 0.8, rel=0.02)
    assert found.delta_se.mean() == approx(found.delta.std(), rel=0.04)


def test_a_group_that_is_never_ahead_has_a_finite_delta_and_a_wide_error():
    found = of_counts([[10, 10]], [[20, 0]])
    assert -10 < found.delta[0] < -1.5
    assert found.delta_se[0] > 2.35 * np.sqrt(2)


def test_ets_classes():
    cases = [
        (0.99, 0.1, 0.001, "A"),
        (-3.0, 1.6, 0.06, "A"),
        (1.0, 0.1, 0.001, "B"),
        (-1.49, 0.1, 0.001, "B"),
        (-1.8, 0.49, 0.001, "B"),
        (-1.8, 0.48, 0.001, "C"),
        (1.5, 0.1, 0.001, "C"),
    ]
    *figures, classes = zip(*cases, strict=True)
    assert ets_classes(*np.array(figures)) == list(classes)


@pytest.mark.parametrize("items", [10, 150])
def test_rasch_items_on_one_form_are_matched_on_the_total(items):
    made_up, theta, focal, rng = two_groups("rasch", items, 1500)
    scores = book.answers(made_up, theta, rng)
    dif = oc.calibrate(scores, "rasch", group=focal, reference="False").diagnostics.dif
    assert len(dif) == items
    for own, row in zip(scores.T[:10], dif["chi2", "delta", "delta_se"].rows(), strict=False):
        assert row == approx(book.mantel_haenszel(own, focal, scores.sum(axis=1)))


def test_flagged_items_leave_every_match_but_their_own():
    made_up, theta, focal, rng = two_groups("rasch", 15, 3000)
    scores = book.answers(made_up, theta, rng)
    scores[:, :3] = book.answers(made_up, theta - focal, rng)[:, :3]
    dif = compared(made_up, scores, focal)
    assert flagged(dif) == [0, 1, 2]
    for item, row in enumerate(dif.table["chi2", "delta", "delta_se"].rows()):
        total = scores[:, 3:].sum(axis=1) + scores[:, item] * (item < 3)
        assert row == approx(book.mantel_haenszel(scores[:, item], focal, total))


@pytest.mark.parametrize("missing", [0, 0.3])
def test_many_biased_items_do_not_hide_each_other(missing):
    made_up, theta, focal, rng = two_groups("rasch", 20, 12_000)
    scores = book.answers(made_up, theta, rng)
    scores[:, :8] = book.answers(made_up, theta - 0.65 * focal, rng)[:, :8]
    scores[rng.random(scores.shape) < missing] = -1
    dif = compared(made_up, scores, focal)
    assert flagged(dif) == list(range(8))
    assert dif.table["delta"][:8].mean() == approx(-2.35 * 0.65, rel=0.1)
    assert dif.table["delta"][8:].mean() == approx(0, abs=0.1)


@pytest.mark.parametrize("model", ["2pl", "graded"])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_crossing_curves_are_found_and_drawn(model, missing):
    made_up, theta, focal, rng = two_groups(model, 25, 5000)
    made_up["b"][0] -= made_up["b"][0].mean()
    made_up["a"][0] = 1.3
    scores = book.answers(made_up, theta, rng)
    scores[:, 0] = book.answers(made_up, theta * np.where(focal, 0.6, 1.4), rng)[:, 0]
    scores[rng.random(scores.shape) < missing] = -1
    dif = compared(made_up, scores, focal)
    assert flagged(dif) == [0]
    assert dif.table["ets", "crossing"].row(0) == ("A", True)
    assert next(dif_causes(dif.table))[1].startswith("curves cross for g1")
    reference, own = dif.curves["1", "g1"].means
    assert own[0] > reference[0]
    assert own[-1] < reference[-1]


def by_grade(design, model, seed):
    """Three grades one SD apart, with the middle one for reference, and no DIF."""
    made_up, rng = book.made_up(model, 35, seed), np.random.default_rng(seed + 100)
    made_up["b"] = 0.8 * made_up["b"] + np.linspace(-1.3, 1.3, 35)[:, None]
    grade = np.arange(2400) % 3
    means, places = np.array([0, -1, 1])[grade], np.arange(35)
    theta = means + rng.normal(size=2400)
    scores = book.answers(made_up, theta, rng)
    if design == "forms":
        scores[np.abs(places - 17 - 10 * means[:, None]) > 7] = -1
    if design == "one grade skips":
        scores[rng.random(scores.shape) < 0.6 * (grade[:, None] == 1)] = -1
    if design == "starts by grade":
        scores = book.tailored(made_up, theta, scores, 12, rng, means)
    if design == "one grade is adaptive":
        scores[grade == 1] = book.tailored(made_up, theta, scores, 12, rng)[grade == 1]
    return made_up, scores, grade


@pytest.mark.parametrize(
    "design", ["forms", "one grade skips", "starts by grade", "one grade is adaptive"]
)
def test_unlike_groups_that_took_unlike_items_show_none(design):
    models = ["rasch", "2pl", "3pl", "graded"] * 5
    tables = [compared(*by_grade(design, model, n)).table for n, model in enumerate(models)]
    assert sum(table["flagged"].any() for table in tables) <= 3
    rows = pl.concat(tables)
    assert len(rows) >= 200
    for p in (rows["p"], rows["crossing_p"]):
        assert 0.01 < (p < 0.05).mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / len(rows))
    assert (rows["delta"] / rows["delta_se"]).filter(rows["group"] == "g1").mean() == approx(
        0, abs=0.1
    )


def test_grades_on_overlapping_rasch_forms_are_matched_on_the_shared_total():
    made_up, scores, grade = by_grade("forms", "rasch", 0)
    rows = compared(made_up, scores, grade).table.filter(group="g1")
    shared, focal = scores[grade < 2, 10:15], grade[grade < 2] == 1
    for own, row in zip(shared.T, rows["chi2", "delta", "delta_se"].rows(), strict=True):
        assert row == approx(book.mantel_haenszel(own, focal, shared.sum(axis=1)))


def test_delta_from_adaptive_logs_has_its_true_size_and_error():
    z = []
    for seed in range(20):
        made_up, theta, focal, rng = two_groups("2pl", 30, 2000, seed)
        made_up["b"][0] = 0
        scores = book.answers(made_up, theta, rng)
        scores[:, 0] = book.answers(made_up, theta - 0.8 * focal / made_up["a"][0], rng)[:, 0]
        logs = book.tailored(made_up, theta, scores, 15, rng)
        item, delta, se = compared(made_up, logs, focal).table["item", "delta", "delta_se"].row(0)
        assert item == "1"
        z.append((delta + 2.35 * 0.8) / se)
    assert abs(np.mean(z)) < 0.6
    assert 0.6 < np.std(z) < 1.4


def test_each_of_many_groups_has_its_own_match():
    made_up, rng = book.made_up("rasch", 10), np.random.default_rng(0)
    made_up["b"] /= 2
    theta, group = rng.normal(size=11_000), np.arange(11_000) % 11
    biased = np.arange(1, 11) == group[:, None]
    scores = np.where(biased, *(book.answers(made_up, theta - gap, rng) for gap in (1.2, 0)))
    rows = compared(made_up, scores, group).table.filter("flagged")
    assert rows["item", "group"].rows() == [(f"{n}", f"g{n}") for n in range(1, 11)]


@pytest.mark.parametrize("missing", [0, 0.3])
def test_groups_that_never_match_or_never_answer_give_no_rows(missing):
    made_up, _, focal, rng = two_groups("2pl", 30, 200)
    scores = np.repeat(focal[:, None], 30, axis=1).astype(int)
    scores[rng.random(scores.shape) < missing] = -1
    group = focal + 2 * (np.arange(200) < 2)
    scores[:2] = -1
    assert compared(made_up, scores, group).table.is_empty()
