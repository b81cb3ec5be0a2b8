"""The test of drift, in `link` and with anchors, on made-up items and people."""

import json

import numpy as np
import pytest
import textbook as book

import owencat as oc
from owencat.calibration import anchoring

MODELS = ["rasch", "2pl", "3pl", "graded"]
MOVED = {str(n) for n in range(1, 9)}


def sitting(items, people, rng, drift=0.0):
    """The answers of an abler group, for whom the first eight items have moved."""
    b = items["b"].copy()
    b[:8] += drift
    return book.answers(items | {"b": b}, rng.normal(0.3, 1.1, people), rng)


def drifted(way, scores, model, base):
    if way == "anchor":
        return set(oc.calibrate(scores, anchor=base).drifted)
    top = int(base.categories[0])
    return set(
        oc.link(
            oc.calibrate(scores, model, categories=dict.fromkeys(base.ids, top)).bank, base
        ).drifted
    )


@pytest.mark.parametrize("way", ["link", "anchor"])
@pytest.mark.parametrize("model", MODELS)
def test_anchors_with_few_answers_are_not_taken_for_drifted(way, model):
    items, rng = book.made_up(model, 120), np.random.default_rng(0)
    base = oc.calibrate(book.answers(items, rng.normal(size=1000), rng), model).bank
    scores = sitting(items, 600, rng)
    scores[60:, :30] = -1
    assert len(drifted(way, scores, model, base)) <= 1


@pytest.mark.parametrize("way", ["link", "anchor"])
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("count", [20, 60])
def test_items_that_all_moved_one_way_are_found(way, model, count):
    hits = false = 0
    for seed in range(4):
        items, rng = book.made_up(model, count, seed), np.random.default_rng(seed + 50)
        found = drifted(way, sitting(items, 600, rng, 0.5 * (-1) ** seed), model, oc.Bank(**items))
        hits, false = hits + len(found & MOVED), false + len(found - MOVED)
    # Guessing hides a change, and 20 anchors leave only 12 to show the link.
    assert hits / 4 >= (5 if (model, count) == ("3pl", 20) else 6)
    assert false / 4 <= 1


@pytest.mark.parametrize("way", ["link", "anchor"])
def test_a_huge_sample_flags_only_the_drift_that_matters(way):
    items, rng = book.made_up("2pl", 20), np.random.default_rng(0)
    drift = np.array([[0.6], *[[0.1]] * 7])
    assert drifted(way, sitting(items, 40_000, rng, drift), "2pl", oc.Bank(**items)) == {"1"}


@pytest.mark.parametrize("way", ["link", "anchor"])
def test_a_change_of_slope_is_drift(way):
    items, rng = book.made_up("2pl", 20), np.random.default_rng(0)
    items["a"][:2], items["b"][:2] = 1.5, 0
    base = oc.Bank(**items)
    items["a"][:2] = 0.6, -1.5
    assert drifted(way, sitting(items, 1000, rng), "2pl", base) == {"1", "2"}


@pytest.mark.parametrize("model", [*MODELS, "gpcm"])
def test_drifted_anchors_keep_their_rows_and_do_not_pull_the_scale(model, caplog):
    items, rng = book.made_up(model, 24), np.random.default_rng(0)
    columns = {"area": ["x", "y"] * 10, "a_se": [0.001] * 20}
    known = {name: items[name][:20] for name in "abc"}
    anchor = oc.Bank(**items | known | {"a": known["a"] / 1.7, "metric": 1.7}, attributes=columns)
    scores = sitting(items, 3000, rng, -0.8)
    scores[:, 23] = 1
    result = oc.calibrate(scores, model if model != "rasch" else None, anchor=anchor)
    assert set(result.drifted) == MOVED
    assert result.mean == pytest.approx(0.3, abs=0.07)  # Held fixed, they would make it 0.6.
    assert result.bank.b[20:23] == pytest.approx(items["b"][20:23].mean(axis=1), abs=0.25)
    assert result.estimated == ("21", "22", "23")
    kept = result.bank.subset(range(20))
    assert kept.fingerprint == anchor.fingerprint
    errors = {name: values for name, values in kept.attributes.items() if name.endswith("_se")}
    assert list(kept.attributes["area"]) == columns["area"]
    assert {name: set(values) for name, values in errors.items() if any(values)} == {
        "a_se": {"0.001"}
    }
    flags = result.diagnostics.flags
    assert set(flags.filter(flag="drift")["item"]) == MOVED
    assert "misfit" not in flags["flag"]
    assert flags.filter(item="1")["cause"][0].startswith(f"b from {anchor.b[0]:.2f} to ")
    assert "item_models" not in result.summary()["settings"]
    assert len(caplog.messages) == len(set(caplog.messages)) == 2


@pytest.mark.parametrize("model", MODELS)
def test_drift_is_found_in_adaptive_logs(model):
    items, rng = book.made_up(model, 80), np.random.default_rng(0)
    bank = oc.Bank(**items)
    test = oc.AdaptiveTest(bank, max_items=15, se=0.01)
    exposed = np.argsort(-test.simulate(300, 1).exposure)[:12:3]
    items["b"][exposed] -= 0.6
    theta = rng.normal(0.3, 1.1, 2000)
    logs = test.simulate(population=theta, seed=1, trace=True, truth=oc.Bank(**items)).trace()
    result = oc.calibrate(logs, anchor=bank)
    wanted = {bank.ids[item] for item in exposed}
    assert wanted <= set(result.drifted)
    assert len(result.drifted) <= 5
    assert result.mean == pytest.approx(theta.mean(), abs=0.05)


def test_anchors_that_cannot_be_tested_are_named_and_the_rest_are_tested(caplog):
    items, rng = book.made_up("2pl", 24), np.random.default_rng(0)
    scores = sitting(items, 1500, rng, np.array([[1.0], *[[0]] * 7]))
    scores[:, 20], scores[10:, 22] = -1, -1
    result = oc.calibrate(scores, anchor=oc.Bank(**items, d=[1] * 23 + [0.99]))
    assert result.drifted == ("1",)
    assert caplog.messages[-1].endswith("or a ceiling: 23, 24.")


@pytest.mark.parametrize(
    ("anchors", "options", "most", "reason"),
    [
        (4, {}, 10_000, "the test needs 5"),
        (12, {"standard_errors": False}, 10_000, "needs standard errors"),
        (12, {"max_iterations": 2}, 10_000, "did not converge"),
        (12, {}, 20, "over 20 parameters"),
        (12, {}, 25, "over 25 parameters"),
    ],
)
def test_without_a_test_every_anchor_is_held(anchors, options, most, reason, caplog, monkeypatch):
    monkeypatch.setattr(anchoring, "MOST_PARAMETERS", most)
    items, rng = book.made_up("2pl", 14), np.random.default_rng(0)
    anchor = oc.Bank(**items).subset(range(6, 6 + anchors) if anchors < 8 else range(2, 14))
    result = oc.calibrate(sitting(items, 800, rng, 1.0), anchor=anchor, **options)
    assert result.drifted == ()
    assert result.fit.bank.subset(range(anchors)).fingerprint == anchor.fingerprint
    assert "without a test for drift" in caplog.messages[-1]
    assert reason in caplog.messages[-1]
    assert len(caplog.messages) == len(set(caplog.messages))


@pytest.mark.parametrize("way", ["link", "anchor"])
@pytest.mark.parametrize("model", [*MODELS, "gpcm"])
def test_anchors_with_one_score_have_drifted_unless_they_are_that_easy(way, model, caplog):
    items, rng = book.made_up(model, 14), np.random.default_rng(0)
    items["b"][2] -= 12
    base, scores = oc.Bank(**items), sitting(items, 800, rng)
    scores[:, 0], scores[:, 1], scores[:, 2] = base.categories[0] - 1, 0, base.categories[2] - 1
    assert drifted(way, scores, model, base) == {"1", "2"}
    assert not any("not tested" in message for message in caplog.messages)


@pytest.mark.parametrize("count", [6, 12])
def test_anchors_that_everybody_got_right_keep_their_rows_and_do_not_set_the_scale(count, caplog):
    items, rng = book.made_up("2pl", 30), np.random.default_rng(0)
    items["b"][:2] = 1
    anchor, scores = oc.Bank(**items).subset(range(count)), sitting(items, 1500, rng)
    scores[:, :2] = 1
    result = oc.calibrate(scores, anchor=anchor)
    assert result.mean == pytest.approx(0.3, abs=0.1)
    assert result.bank.subset(range(count)).fingerprint == anchor.fingerprint
    flags = result.diagnostics.flags.filter(item="1")
    assert flags["flag"].to_list() == ["drift"]
    assert flags["cause"][0].startswith("everybody scored 1")
    assert not any("slope 0" in message for message in caplog.messages)


def test_an_anchor_that_only_the_ablest_took_may_be_right_for_all_of_them():
    items, rng = book.made_up("2pl", 30), np.random.default_rng(0)
    items["a"][0], items["b"][0] = 2, 0
    scores = sitting(items, 1000, rng)
    scores[:, 0] = -1
    scores[np.argsort(scores.sum(axis=1))[-40:], 0] = 1
    assert oc.calibrate(scores, anchor=oc.Bank(**items)).drifted == ()


def test_groups_that_share_no_items_are_each_tested_on_their_own(caplog):
    items, rng = book.made_up("2pl", 45), np.random.default_rng(0)
    form, grade = np.arange(45) // 15, np.repeat([0, 1, 2], 1000)
    items["b"] += form[:, None] - 1
    anchor = oc.Bank(**items).subset([*range(10), *range(15, 25), *range(30, 34)])
    items["b"][[0, 15, 16]] -= 1
    scores = book.answers(items, rng.normal(grade - 1.0), rng)
    scores[grade[:, None] != form] = -1
    result = oc.calibrate(scores, anchor=anchor, group=[f"grade {n}" for n in grade])
    assert set(result.drifted) == {"1", "16", "17"}
    means = [group.mean for group in sorted(result.fit.groups)]
    assert means == pytest.approx([-1, 0, 1], abs=0.12)
    assert caplog.messages[-1].startswith("The anchors of grade 2 are held fixed without a test")
    assert not any("leave out" in message for message in caplog.messages)


def test_drift_is_found_on_a_scale_of_50_and_10_that_states_no_population():
    items, rng = book.made_up("2pl", 20), np.random.default_rng(0)
    base = oc.Bank(**items | {"a": items["a"] / 10, "b": 50 + 10 * items["b"]})
    scores = sitting(items, 1500, rng, np.array([[0.8], *[[0]] * 7]))
    assert drifted("link", scores, "2pl", base) == drifted("anchor", scores, "2pl", base) == {"1"}


def test_the_command_lists_drifted_anchors_and_reports_them(run, tmp_path):
    items, rng = book.made_up("2pl", 12), np.random.default_rng(0)
    scores = sitting(items, 1000, rng, np.array([[1.0], *[[0]] * 7]))
    answers, bank, page = (tmp_path / name for name in ("answers.csv", "bank.csv", "page.html"))
    ids = [f"q{n}" for n in range(1, 13)]
    np.savetxt(answers, scores, "%d", ",", header=",".join(ids), comments="")
    oc.write_bank(oc.Bank(**items, ids=ids), bank)
    printed = run("calibrate --json --no-diagnostics", answers, "--anchor", bank)
    assert json.loads(printed.out)["drifted"] == ["q1"]
    run("calibrate", answers, "--anchor", bank, "--report", page)
    assert "Has drifted from the anchor bank" in page.read_text()
