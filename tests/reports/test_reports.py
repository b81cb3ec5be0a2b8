import json
import re
import shlex

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from reading import MARKUP, Document

import owencat as oc
from owencat.cli.main import main
from owencat.reports.findings import study_findings
from owencat.reports.page import Page
from owencat.reports.study_page import information_of, settings_of


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def unplotted(monkeypatch):
    """Plots are still built, but not rendered, which is most of a report's time."""
    monkeypatch.setattr(Page, "figure", lambda *_: None)


def read(path="report.html"):
    with open(path, encoding="utf-8") as file:
        return Document(file.read())


def findings(study):
    profile = oc.Profile.of(study)
    return " ".join(study_findings(study, profile, information_of(study, profile)))


def marked_test(**design):
    plain = oc.generate_bank(40)
    ids, areas = [f"{MARKUP}{n}" for n in range(40)], ["<i>$", "_$^$"] * 20
    bank = oc.Bank(
        plain.a * 30 ** (np.arange(40) == 0), plain.b, metric=1, ids=ids, attributes={"area": areas}
    )
    return oc.AdaptiveTest(bank, content={"area": {"<i>$": 0.5, "_$^$": 0.5}}, **design)


def assert_inert(page):
    assert not {"script", "b", "i"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)


def test_a_simulations_report_has_every_part_and_keeps_text_as_text():
    study = marked_test(cuts=0, decide="none", max_items=10, max_exposure=0.6).simulate(500, seed=7)
    oc.report(study, "report.html", title=MARKUP)
    page = read()
    assert_inert(page)
    assert f"{MARKUP}{study.exposure.argmax()}" in page.texts
    assert page.texts.count("area = _$^$") == 2  # In the plot and in the table.
    titles = """Bias; Error; Reported standard error; Coverage of 95% intervals; Test length;
        Estimated against true; Classification accuracy; The bank's information; The items;
        Item exposure; Content achieved; Examinee 4; To repeat this; max_exposure; 0.6"""
    assert {title.strip() for title in titles.split(";")} | {oc.__version__} <= set(page.texts)
    assert f"correlate {np.corrcoef(study.theta, study.true_theta)[0, 1]:.3f}" in page.text


def test_a_comparisons_report_keeps_text_as_text():
    tests = {name: marked_test(max_items=n) for n, name in enumerate(["_first", MARKUP], 4)}
    found = oc.compare(tests, 300, seed=1)
    oc.report(found, "report.html")
    assert_inert(page := read())
    assert page.texts.count("_first") > 5  # In each legend.
    assert set(found.findings()) <= set(page.texts)


def test_a_rating_scales_reports_use_no_exam_words_and_no_codes(run):
    bank = oc.generate_bank(12, model="gpcm", slopes=(1.5, 3))
    thresholds = bank.thresholds + 1 + 9 * (np.arange(12) == 1)[:, None]
    slopes = bank.a * np.where(np.arange(12) == 0, -1, 1)
    oc.write_bank(bank := oc.Bank(slopes, thresholds, metric=1, model="gpcm"), "bank.csv")
    answers = oc.draw_responses(bank, np.linspace(-4, 5, 20), seed=1)
    oc.write_table(pl.DataFrame(answers, schema=list(bank.ids)), "answers.csv")
    design = "--cuts 1 --se 0.3 --max-items 3"
    for command in (
        f"simulate bank.csv {design} --examinees 300 --seed 1",
        f"replay bank.csv answers.csv {design}",
        "bank check bank.csv",
    ):
        printed = run(f"{command} --report report.html").out
        printed = re.sub("Layout .*", "", printed)  # That is the file layout's name.
        # What repeats a report has the options' own names.
        text = printed + read().text.rpartition("To repeat this")[0]
        exam = r"weak|able|ability|easier|harder|difficulty|wrong|pass|fail|gpcm|[a-z]+_[a-z]+"
        assert re.findall(rf"\b(?:{exam})\b", text, re.IGNORECASE) == []
        assert "right" not in read().texts


def test_a_banks_report_names_its_suspect_items():
    oc.write_bank(marked_test().bank, "bank.csv")
    assert main(["bank", "check", "bank.csv", "--report", "report.html"]) == 0
    assert_inert(page := read())
    assert f"{MARKUP}0" in page.texts
    assert "Look again at 1 item with" in page.text


def test_the_size_does_not_grow_with_the_examinees(tmp_path):
    for count in (3000, 300_000):
        words = f"simulate urry-b --max-items 3 --examinees {count} --seed 1 --report {count}.html"
        assert main(words.split()) == 0
    small, large = ((tmp_path / f"{count}.html").stat().st_size for count in (3000, 300_000))
    assert large < 1.1 * small < 600_000


def test_the_command_in_a_report_repeats_it(unplotted, capsys):
    oc.write_bank(oc.generate_bank(30), "my bank.csv")
    words = ["simulate", "my bank.csv", "--prior", "-1,2", "--examinees", "99", "--json"]
    assert main([*words, "--report", "report.html"]) == 0
    first = json.loads(capsys.readouterr().out)
    (command,) = (text for text in read().texts if text.startswith("owencat simulate"))
    assert main([*shlex.split(command)[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == first


def test_a_replays_report_gives_away_no_key_and_no_name(tmp_path):
    oc.write_bank(oc.generate_bank(5), "bank.csv")
    (tmp_path / "raw.csv").write_text("id,1,2,3,4,5\nPERSON-X,A,B,C,D,A\nPERSON-Y,B,B,A,C,A\n")
    assert main(["replay", "bank.csv", "raw.csv", "--key", "ABCCB", "--report", "report.html"]) == 0
    assert "Examinee 2" in read().texts
    assert "PERSON" not in read().text
    assert "ABCCB" not in read().text


def test_counts_are_answered_with_counts_and_a_blueprint_is_kept_short(unplotted, tmp_path, capsys):
    oc.write_bank(oc.generate_bank(30, groups=2), "bank.csv")
    for name, low in (("few", 1), ("many", 4)):
        rows = f"TYPE,WHAT,CONDITION,LB,UB\nNumber,Item,,6,6\nNumber,Item,group == 1,{low},{low}\n"
        (tmp_path / f"{name}.csv").write_text(rows)
    words = ["bank.csv", "--examinees", "5", "--seed", "1"]
    sweep = ["--sweep", "blueprint=few.csv,many.csv", "--no-fixed-form", "--json"]
    assert main(["compare", *words, *sweep]) == 0
    few, many = json.loads(capsys.readouterr().out)["tests"]
    assert many["content"][1]["achieved"] == {"min": 4, "mean": 4, "max": 4}
    assert few["settings"]["blueprint"].keys() == {"rows", "fingerprint"}
    assert few["settings"]["blueprint"]["rows"] == 2
    assert few["settings"]["blueprint"] != many["settings"]["blueprint"]
    assert main(["simulate", *words, "--blueprint", "many.csv", "--report", "report.html"]) == 0
    assert "group == 1 4 4 a test" in " ".join(capsys.readouterr().out.split())
    assert "2 rows, fingerprint" in read().text


def test_the_demo_writes_a_report_and_says_where(unplotted, tmp_path, capsys):
    assert main(["demo"]) == 0
    assert f"Wrote {tmp_path / 'owencat-demo.html'}" in capsys.readouterr().out
    assert "made-up parameters" in read("owencat-demo.html").text


@pytest.mark.parametrize("command", ["simulate", "bank check", "compare"])
def test_tcals_cannot_measure_the_high_end(unplotted, shared, command):
    bank = str(shared / "data/banks/catR_tcals.txt")
    assert main([*command.split(), bank, "--metric", "1", "--report", "report.html"]) == 0
    assert "The bank can't measure precisely above about +1.7" in read().text


def test_findings_speak_up_only_when_something_is_wrong():
    sound = findings(oc.AdaptiveTest("urry-b").simulate(5000, seed=1))
    assert not [word for word in ("can't", "too narrow", "within the target") if word in sound]
    test = oc.AdaptiveTest("urry-b", se=0.3, max_items=12)
    flatter = oc.Bank(0.8, test.bank.b, 0.2, metric=1.7)
    study = test.simulate(5000, seed=1, truth=flatter)
    assert "they are too narrow" in findings(study)
    assert f"{np.mean(study.se <= 0.3):.1%} of the tests end with an SE within" in findings(study)
    assert "scores are too low" in findings(test.simulate(500, seed=1, population="normal:5,1"))


def test_a_broken_content_limit_is_told():
    bank = oc.generate_bank(12, groups=2)
    test, answers = oc.AdaptiveTest(bank, content="group:1=3..4", max_items=6), np.ones((2, 12))
    answers[1, 1] = 0
    assert "Every test keeps the 1 content limit" in findings(test.replay(answers))
    answers[0, ::2] = np.nan
    assert "Some tests break 1 of 1 content limit: group = 1" in findings(test.replay(answers))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "run",
    [
        lambda: oc.AdaptiveTest("urry-a").simulate(1, seed=1),
        lambda: oc.AdaptiveTest("urry-a", scoring="ml").simulate(9, 1, population="normal:9,0"),
        lambda: oc.AdaptiveTest(oc.Bank(1, [0], metric=1)).simulate(50, seed=1),
        lambda: oc.AdaptiveTest(oc.generate_bank(9, model="gpcm"), cuts=(0, 1)).simulate(50, 1),
        lambda: oc.score("urry-a", np.eye(100)[:3]),
        lambda: oc.agreement(oc.AdaptiveTest("urry-a"), np.eye(100)[:1]),
        lambda: oc.compare([oc.AdaptiveTest("urry-a")] * 6, 2, seed=1),
        lambda: oc.Bank([-1, 0], [0, 1], metric=1),
    ],
)
def test_odd_results_still_give_a_report(unplotted, run):
    oc.report(run(), "report.html")
    assert "To repeat this" in read().texts
    assert not {"nan", "inf", "None"} & set(read().text.replace(",", " ").replace(".", " ").split())


def test_a_study_without_rows_needs_its_profile(unplotted):
    profile, test = oc.Profile(), oc.AdaptiveTest("urry-a")
    study = test.simulate(100, seed=1, keep=False, watchers=[profile])
    with pytest.raises(oc.InputError, match="watchers"):
        oc.report(study, "report.html")
    oc.report(study, "report.html", profile=profile)
    oc.report(test.simulate(100, seed=1), "kept.html")
    assert read().texts == read("kept.html").texts


def test_plots_show_the_studys_own_numbers():
    study = oc.AdaptiveTest("urry-b").simulate(390, seed=1, population="grid", trace=True)
    figure = Figure()
    assert oc.plot_by_ability(study, "bias", figure.add_subplot()) is figure
    errors = (study.theta - study.true_theta).reshape(-1, 13)
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx(errors.mean(axis=0))
    running = oc.plot_path(study, 5).axes[0].lines[0].get_ydata()
    assert running.tolist() == study.trace().filter(id="6")["theta"].to_list()
    seen = study.trace()["item"].value_counts()["count"].sort(descending=True) / 390
    heights = oc.plot_exposure(study).axes[0].patches[0].get_data().values
    assert heights[: len(seen)] == pytest.approx(seen.to_list())
    dots = oc.plot_estimates(study).axes[0].lines[0].get_xydata().tolist()
    assert sorted(dots) == sorted(np.column_stack([study.true_theta, study.theta]).tolist())
    with pytest.raises(oc.InputError, match="no 'accuracy' to plot"):
        oc.plot_by_ability(study, "accuracy")


def test_results_show_in_a_notebook():
    test = marked_test(bands={MARKUP: -99}, max_items=4)
    attempt, study = test.start(seed=1), test.simulate(50, seed=1)
    attempt.answer(attempt.next_item().id, 1)
    answers = oc.draw_responses(test.bank, np.linspace(-2, 2, 200), seed=1)
    calibration = oc.calibrate(dict(zip(test.bank.ids, answers.T, strict=True)))
    assert "mean score" in Document(oc.plot_item_fit(calibration, f"{MARKUP}0")._repr_svg_()).texts
    for result, expected in [
        (calibration, f"{MARKUP}0"),
        (attempt.result, MARKUP),
        (study, f"{study.summary()['rmse']:.3f}"),
        (oc.Profile.of(study), "By true theta"),
        (oc.compare({MARKUP: test}, 50), MARKUP),
        (oc.agreement(test, np.eye(40)), "Correlation"),
        (oc.check_bank(test.bank), f"{MARKUP}0"),
        (oc.reproduce(only="urry-1"), "0.0712"),
    ]:
        assert_inert(shown := Document(result._repr_html_()))
        assert expected in shown.texts
    assert "Slope a" in Document(oc.plot_items(test.bank)._repr_svg_()).texts


def test_accuracy_from_real_answers_is_called_an_estimate():
    form = oc.generate_bank(20)
    answers = oc.draw_responses(form, np.linspace(-2, 2, 100), seed=1)
    estimated = r"An estimated [\d.]+% of the decisions"
    assert re.search(estimated, findings(oc.score(form, answers, cuts=0.5)))
    assert not re.search(estimated, findings(oc.AdaptiveTest(form, cuts=0.5).simulate(100, 1)))


def test_the_listed_settings_hold_the_whole_default_stopping_rule():
    bank = oc.generate_bank(28, model="graded")
    listed = settings_of(oc.AdaptiveTest(bank).simulate(10, 1))
    assert (listed["se"], listed["max_items"], listed["stall"]) == (0.3, 30, True)
