"""A calibration of one ability says when the answers plainly hold more, and only then."""

import html
import json

import numpy as np
import polars as pl
import pytest

import owencat as oc
from owencat.diagnostics.two_abilities import correlation_between

HALVES = tuple(tuple(map(str, range(first, first + 15))) for first in (1, 16))


def answers(r, people=1500, second=15, slope_sd=0.3, floor=0.0, skewed=False, seed=0):
    """Thirty made-up items, of which the last few measure a second ability."""
    rng = np.random.default_rng(seed)
    first, other = rng.normal(size=(2, people, 1))
    if skewed:
        first = (rng.chisquare(3, (people, 1)) - 3) / 6**0.5
    theta = np.where(np.arange(30) < 30 - second, first, r * first + (1 - r**2) ** 0.5 * other)
    logits = rng.lognormal(0.3, slope_sd, 30) * (theta - rng.normal(size=30))
    right = (logits > rng.logistic(size=theta.shape)) | (rng.random(theta.shape) < floor)
    return right.astype(np.int8)


@pytest.mark.parametrize("r", [0.0, 0.4, 0.7])
def test_two_abilities_are_found_and_their_items_named(r, caplog):
    found = oc.calibrate(answers(r)).several_abilities
    assert found.groups == HALVES
    assert found.correlation == pytest.approx(r, abs=0.1)
    assert caplog.text.count("--questions FILE --dimensions COLUMN") == 1


def test_the_correlation_and_its_error_match_the_truth():
    groups = np.arange(15), np.arange(15, 30)
    fits = [
        correlation_between(answers(0.6, 600, seed=seed), np.ones(600), groups, np.ones(30))
        for seed in range(20)
    ]
    estimates, errors = np.array(fits).T
    assert estimates.mean() == pytest.approx(0.6, abs=0.025)
    assert 0.8 < errors.mean() / estimates.std() < 1.8


def test_gaps_reversed_items_and_frequencies_hide_nothing():
    scores = answers(0.6, 3000)
    scores[:, ::4] = 1 - scores[:, ::4]
    scores[np.random.default_rng(1).random(scores.shape) < 0.4] = -1
    assert oc.calibrate(scores).several_abilities.groups == HALVES
    table = pl.DataFrame(answers(0.5, second=15)[:, 10:20], orient="row")
    patterns = table.group_by(pl.all(), maintain_order=True).len("n")
    assert oc.calibrate(patterns, weights="n").several_abilities.groups == (
        tuple(table.columns[:5]),
        tuple(table.columns[5:]),
    )


@pytest.mark.parametrize(("r", "warned"), [(1.0, False), (0.6, True)])
def test_an_adaptive_log(r, warned):
    scores = answers(r, 4000)
    bank = oc.calibrate(scores).bank
    log = oc.AdaptiveTest(bank, max_items=15, se=None).replay(scores, trace=True).trace()
    assert (oc.calibrate(log, anchor=bank).several_abilities is not None) == warned


@pytest.mark.parametrize(
    ("model", "world"),
    [
        ("2pl", {"r": 1, "people": 120}),
        ("2pl", {"r": 1, "people": 20_000, "floor": 0.25}),
        ("rasch", {"r": 1, "slope_sd": 0.7}),
        ("2pl", {"r": 1, "skewed": True}),
        ("2pl", {"r": 0.92, "people": 5000}),
        ("2pl", {"r": 0.3, "second": 5}),
    ],
)
def test_other_faults_are_not_taken_for_a_second_ability(model, world, caplog):
    for seed in range(3):
        scores = answers(**world, seed=seed)
        scores[:, 1] = scores[:, 0]
        assert oc.calibrate(scores, model).several_abilities is None
    assert "more than one ability" not in caplog.text


def test_the_big_five_are_named_and_two_real_scales_pass(shared):
    def read(name):
        return pl.read_csv(shared / "data/responses" / name, null_values="NA")

    groups = oc.calibrate(read("psychTools_bfi.csv").drop("gender")).several_abilities.groups
    assert groups == tuple(tuple(f"{scale}{n}" for n in range(1, 6)) for scale in "ACENO")
    depression = read("PROsetta_dat_DeCESD_v2.csv")
    for table in (depression, depression[:, :28], read("credential_form1_scored.csv")):
        assert oc.calibrate(table).several_abilities is None


def test_the_command_says_so_everywhere(run, tmp_path):
    path, page = tmp_path / "answers.csv", tmp_path / "report.html"
    pl.DataFrame(answers(0.5), [f"q{n}" for n in range(30)], orient="row").write_csv(path)
    printed = run("calibrate", path, "--json", "--report", page)
    found = json.loads(printed.out)["several_abilities"]
    assert found["groups"][1] == [f"q{n}" for n in range(15, 30)]
    assert found["warning"] in html.unescape(page.read_text())
    assert "Items that go together" in page.read_text()
    printed = run("calibrate", path, "--no-diagnostics")
    assert "plainly measure more than one ability" in printed.err
    assert "the answers hold more" in printed.out
