import json

import numpy as np
import polars as pl
import pytest
from reading import MARKUP, Document
from several import EQUAL, NAMES, answers_to, battery, cross_loading

import owencat as oc
from owencat.reports.page import Page

TWENTY = [f"area {n}" for n in range(20)]
REPORTED = {"scale": (50, 10), "bands": {"low": 0, "high": 55}}
DESIGNS = {
    "battery": (battery, {"se": 0.5}),
    "composite": (battery, {"max_items": 9, "composite": EQUAL, "cuts": 0, **REPORTED}),
    "left out": (battery, {"se": 0.5, "borrow": False, "dimension_weights": {"number": 0}}),
    "too short": (battery, {"max_items": 2}),
    "ml": (battery, {"max_items": 12, "borrow": False, "scoring": "ml"}),
    "cross-loading": (cross_loading, {"max_items": 6, "composite": EQUAL}),
    "twenty": (lambda: battery(0.4, TWENTY, 6), {"max_items": 40}),
}


def made(name):
    bank, design = DESIGNS[name]
    return oc.AdaptiveTest(bank(), **design)


@pytest.mark.parametrize("name", DESIGNS)
def test_every_result_has_a_page_and_a_notebook_view(name, tmp_path, monkeypatch):
    monkeypatch.setattr(Page, "figure", lambda *_: None)
    test = made(name)
    _, answers = answers_to(test.bank, 60)
    results = [test.simulate(200, 1), oc.agreement(test, answers), oc.compare([test] * 2, 50, 1)]
    for result in results + [test.score(answers)] * (name == "composite"):
        oc.report(result, tmp_path / "page.html")
        json.dumps(result.summary(), allow_nan=False)
        for html in ((tmp_path / "page.html").read_text(), result._repr_html_()):
            page = Document(html)
            assert page.row(test.bank.dimensions[1])
            assert "nan" not in page.text.split()


def test_a_page_gives_each_abilitys_figures_and_keeps_names_as_text(tmp_path):
    test, profile = oc.AdaptiveTest(battery(names=(MARKUP, "b")), se=0.5), oc.Profile()
    study = test.simulate(300, 1, watchers=[profile])
    oc.report(study, tmp_path / "page.html", profile=profile)
    page = Document((tmp_path / "page.html").read_text())
    validity = np.corrcoef(study.theta[:, 1], study.true_theta[:, 1])[0, 1]
    assert page.row("b")[1] == f"{validity:.3f}"
    assert f"{validity:.3f} (b)" in page.findings[0]
    assert oc.subscores(study).findings()[0] in page.findings
    assert {"Some profiles", f"Ability: {MARKUP}"} <= set(page.texts)
    assert "script" not in page.tags


def test_a_profile_keeps_abilities_apart_and_counts_scores_that_are_wholly_borrowed():
    study = made("too short").simulate(300, 1)
    profile = oc.Profile.of(study)
    assert not study.rows.scores["items"].all()
    for name, errors in zip(NAMES, (study.theta - study.true_theta).T, strict=True):
        overall = profile.dimension(name.upper()).overall()
        assert overall.people == [300]
        assert overall.values["bias"] == pytest.approx([errors.mean()])
    with pytest.raises(oc.InputError, match=r"dimension\(name\)"):
        profile.by_ability()
    assert "By true theta on geometry" in profile._repr_html_()


@pytest.mark.parametrize("name", ["composite", "cross-loading"])
def test_agreement_on_each_ability_against_a_replay_and_the_full_scores(name):
    test = made(name)
    _, answers = answers_to(test.bank, 150)
    weights = np.arange(150) % 3
    table = pl.DataFrame(answers, schema=list(test.bank.ids)).with_columns(n=weights)
    found = oc.agreement(test, oc.read_responses(table, test.bank, weights="n"))
    replay, full = test.replay(answers, trace=True), test.score(answers)
    start = test.score(replay.trace().filter(pl.col("step") <= 3).select("id", "item", "response"))
    for ability in (*NAMES, "composite"):
        by_length = found.dimension(ability).by_length
        for entry, study in [(by_length[2], start), (by_length[-1], replay)]:
            ours, theirs = (s.dimension(ability).theta.repeat(weights) for s in (study, full))
            assert entry.correlation == pytest.approx(np.corrcoef(ours, theirs)[0, 1], abs=1e-4)
            items = study.dimension(ability).items.repeat(weights)
            assert entry.mean_items == pytest.approx(items.mean())
    each = [found.dimension(ability).by_length[-1].rmsd for ability in NAMES]
    assert found.by_length[-1].rmsd == pytest.approx(np.mean(each))
    if test.design.cuts:
        same = np.average(replay.decision == full.decision, weights=weights)
        assert found.same_decisions == pytest.approx(same)
        assert found.dimension("algebra").same_decisions is None


def dots(figure):
    return [line.get_xdata()[0] for line in figure.axes[0].lines if line.get_marker() == "o"]


def test_a_persons_profile_is_the_same_from_a_study_an_attempt_or_a_result():
    test = made("composite")
    study = test.simulate(3, 1, trace=True)
    attempt = test.start(seed=1, examinee=2)
    assert dots(oc.plot_profile(attempt))
    for item, response in study.trace().filter(id="3").select("item", "response").rows():
        assert attempt.next_item().id == item
        attempt.answer(item, response)
    expected = [*study.score[2], study.score[2].mean()]
    for figure in (oc.plot_profile(study, 2), *map(oc.plot_profile, (attempt, attempt.result))):
        assert dots(figure) == pytest.approx(expected)
        ends = figure.axes[0].lines[0].get_xdata()
        assert ends == pytest.approx([study.score_lower[2, 0], study.score_upper[2, 0]])
        texts = Document(figure._repr_svg_()).texts
        assert {*NAMES, "composite", f"{expected[0]:.1f} {study.band[2, 0]}"} <= set(texts)
    one = oc.AdaptiveTest("urry-a").simulate(1, 1)
    assert dots(oc.plot_profile(one)) == pytest.approx(one.theta)


def test_plots_of_one_ability_draw_the_one_that_is_named():
    study = made("composite").simulate(100, 1, trace=True)
    part, own = study.dimension("geometry"), study.bank.dimension("geometry")
    for figure in (oc.plot_estimates(study, dimension="geometry"), oc.plot_estimates(part)):
        assert sorted(figure.axes[0].lines[0].get_ydata()) == sorted(study.theta[:, 1])
    steps = study.trace().filter(id="1", dimension="geometry")
    path = oc.plot_path(study, dimension="geometry").axes[0].lines[0]
    assert path.get_xydata() == pytest.approx(steps.select("step", "theta").to_numpy())
    x, y = oc.plot_information(study.bank, dimension="geometry").axes[0].lines[0].get_data()
    assert y == pytest.approx(oc.information(own, x).sum(axis=1))
    crossed = oc.plot_information(cross_loading(), dimension="number").axes[0].lines[0]
    expected = oc.check_bank(cross_loading()).by_ability["number"].curve_to_plot().whole_bank
    assert crossed.get_ydata() == pytest.approx(expected)
    for figure in (oc.plot_items(study.bank, dimension="geometry"), oc.plot_items(part)):
        drawn = np.vstack([dots.get_offsets() for dots in figure.axes[0].collections])
        assert sorted(drawn[:, 1]) == sorted(own.a)
    assert oc.plot_exposure(part).axes[0].get_xlim() == (0, len(own))
    assert len(oc.plot_by_ability(study).axes[0].lines) == 4


def test_plots_refuse_to_pool_abilities(tmp_path):
    test, crossed = made("battery"), made("cross-loading")
    study, comparison = test.simulate(50, 1, trace=True), oc.compare([test], 50, 1)
    agreement = oc.agreement(test, answers_to(test.bank, 20)[1])
    for plot, result, reason in [
        (oc.plot_estimates, study, "dimension='algebra'"),
        (oc.plot_path, study, "dimension='algebra'"),
        (oc.plot_information, test.bank, "dimension='algebra'"),
        (oc.plot_full_scores, agreement, "dimension='algebra'"),
        (oc.plot_by_ability, comparison, "dimension='algebra'"),
        (oc.plot_by_ability, made("twenty").simulate(20, 1), "dimension='area 0'"),
        (oc.plot_information, crossed.bank, "dimension='algebra'"),
        (oc.plot_path, crossed.simulate(5, 1, trace=True), "load on several"),
        (oc.plot_path, study.dimension("algebra"), "whole study"),
        (lambda part: oc.report(part, tmp_path / "a.html"), study.dimension("algebra"), "whole"),
        (lambda whole: oc.plot_estimates(whole, dimension="algebr"), study, "did you mean"),
        (lambda one: oc.plot_items(one, dimension="x"), oc.generate_bank(5), "is of one"),
    ]:
        with pytest.raises(oc.InputError, match=reason):
            plot(result)
