"""The calibration's report draws everything, and its words follow from its figures."""

import re
from html import unescape

import numpy as np
import pytest
import textbook as book

import owencat as oc
from owencat.reports.panels import Panel, Series, panel_figures


@pytest.fixture
def page(tmp_path):
    """A result's report: its text up to the settings, and the texts of each of its plots."""

    def written(result):
        oc.report(result, tmp_path / "report.html")
        html = (tmp_path / "report.html").read_text("utf-8").rpartition("To repeat this")[0]
        html = re.sub(r"(?s)<style.*?</style>", "", html)
        plots = re.findall(r"(?s)<svg.*?</svg>", html)
        texts = [[unescape(t) for t in re.findall(r">([^<>]+)</text>", plot)] for plot in plots]
        return unescape(re.sub(r"<[^>]*>", " ", html)), texts

    return written


def named(scores):
    return {f"q{n}": own for n, own in enumerate(scores.T)}


def test_every_item_is_drawn_once_up_to_a_limit_that_is_told(page, monkeypatch):
    made_up, rng = book.made_up("rasch", 130), np.random.default_rng(0)
    result = oc.calibrate(named(book.answers(made_up, rng.normal(size=300), rng)), "rasch")
    text, plots = page(result)
    titles = [text.removesuffix(" *") for plot in plots[-3:] for text in plot if text[0] == "q"]
    assert titles == list(result.bank.ids)
    assert "Plots 121 to 130 of 130" in text
    monkeypatch.setattr("owencat.reports.calibration.MOST_SHOWN", 7)
    assert "The other 123 are not drawn" in page(result)[0]


def test_a_small_plot_puts_its_points_where_its_axes_say():
    line = Series(np.array([-2.0, 2.0]), np.array([0.0, 1.0]), "#000001")
    ((sheet, first, last),) = panel_figures(
        [Panel("", [line._replace(colour="k")]), Panel("", [line])], 4
    )
    ax = sheet.axes[0]
    across = {t.get_text(): x for t, x in zip(ax.get_xticklabels(), ax.get_xticks(), strict=True)}
    (drawn,) = (path.get_xydata()[:2] for path in ax.lines if path.get_color() == line.colour)
    assert drawn[:, 0] == pytest.approx([across["-2"], across["2"]])
    assert drawn[:, 1] == pytest.approx(ax.get_yticks())
    assert (first, last) == (1, 2)


@pytest.mark.parametrize("seed", range(6))
def test_a_rating_scale_gets_neutral_words_that_follow_from_the_figures(page, seed):
    made_up, rng = book.made_up("graded", 14, seed), np.random.default_rng(seed + 100)
    theta, group = rng.normal(size=3000), rng.choice(["north", "south", "<b>west"], 3000)
    scores = book.answers(made_up, theta, rng)
    for item in range(3):
        bent = theta * rng.choice([0.3, 1, 2]) + rng.choice([-1, 1]) * (item > 0)
        own = group == rng.choice(["south", "<b>west"])
        scores[own, item] = book.answers(made_up, bent, rng)[own, item]
    scores[:, 3], scores[:, 4] = 3 - scores[:, 3], seed % 2
    result = oc.calibrate(named(scores), group=group, reference="north")
    text, plots = page(result)
    exam = r"abler|ability|harder|easier|right|worse|dif|misfit|unestimated|[a-z]+_[a-z]+"
    assert re.findall(rf"\b(?:{exam})\b", text, re.IGNORECASE) == []

    dif = result.diagnostics.dif
    rows = dif.filter("flagged").rows_by_key(["item", "group"], named=True, unique=True)
    assert len(rows) >= 2
    assert f"raised in {len(rows)} of {len(dif)} comparisons" in text
    assert {t for plot in plots for t in plot if ": " in t} == {": ".join(key) for key in rows}
    for item, cause in result.diagnostics.flags.filter(flag="dif")["item", "cause"].rows():
        assert cause in text
        name = re.search("for ([^ ,]+)", cause)[1]
        row, (north, own) = rows[item, name], result.diagnostics.by_group.curves[item, name].means
        gaps = own - north
        if "cross" in cause:
            assert row["delta_low"] * row["delta_high"] < 0
            assert gaps.min() < 0 < gaps.max()
        else:
            part = gaps[:3] if "low end" in cause else gaps[3:] if "high end" in cause else gaps
            assert (part.mean() < 0) == cause.startswith("lower")


def test_a_report_says_when_nothing_was_estimated_or_compared(page):
    made_up, rng = book.made_up("2pl", 8), np.random.default_rng(0)
    scores = book.answers(made_up, rng.normal(size=30), rng)
    text, _ = page(oc.calibrate(scores, anchor=oc.Bank(**made_up), group=["a", "b"] * 15))
    assert "No item was estimated" in text
    assert "The groups could not be compared" in text
    assert "Differential functioning" not in text
