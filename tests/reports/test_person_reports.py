"""A person's own page. The figures are made up, and what it should say is worked out by hand."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from reading import MARKUP, Document

import owencat as oc

BANDS = {"Low": 0, "Middle": 85, "High": 115}
DESIGN = oc.Design(scale=(100, 15), bands=BANDS)


def person(score, se=3.0, /, id="1", **more):
    """A row of results, from a score and its SE on the scale of `DESIGN`."""
    return {"id": id, "theta": (score - 100) / 15, "se": se / 15, **more}


def table(*rows):
    return pl.DataFrame(rows, infer_schema_length=None)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page(results, design=DESIGN, **options):
    results = table(results) if isinstance(results, dict) else results
    oc.person_reports(results, "page.html", design=design, **options)
    return Document(Path("page.html").read_text(encoding="utf-8"))


def figure(document, name):
    return document.texts[document.texts.index(name) + 1]


def test_it_gives_the_score_its_range_and_its_band():
    shown = page(person(100, 5, name="Person One", items=12, p_pass=0.123), title="Sums")
    assert shown.texts[1:3] == ["Sums", "Person One"]
    assert [figure(shown, name) for name in ("Score", "Likely range", "Band")] == [
        *("100", "90 to 110", "Middle")
    ]
    assert "(85 to under 115). The whole likely range is in this band." in shown.text
    assert "12 answers scored" in shown.text
    assert not re.search(r"better|worse|improv|good|poor|theta|0\.123", shown.text)


@pytest.mark.parametrize(
    ("score", "others"), [(88, "“Low”."), (112, "“High”."), (5, "below every band.")]
)
def test_it_names_the_other_bands_that_the_range_reaches(score, others):
    assert f"could instead be {others}" in page(person(score, 5)).text


@pytest.mark.parametrize(
    ("score", "shown", "band"),
    [
        (84.4, "84", "Low"),
        (84.61, "84.6", "Low"),
        (84.9999999, "84.9", "Low"),
        (85, "85", "Middle"),
        (85.2, "85", "Middle"),
    ],
)
def test_a_rounded_score_stays_in_its_band(score, shown, band):
    document = page(person(score, 5))
    assert (figure(document, "Score"), figure(document, "Band")) == (shown, band)


def test_rounding_crosses_no_cut_no_edge_that_is_a_fraction_and_no_unknown_edge():
    assert figure(page(person(84.3, 5), bands={"Low": 0, "High": 84.25}), "Score") == "84.3"
    assert figure(page(person(114.8, 5), bands={}, cuts=[1]), "Score") == "114.8"
    assert figure(page(person(105, 5)), "Likely range") == "95 to 114.8"
    row = person(84.97, 5) | {"score": 84.97, "score_se": 5, "band": "Under 85"}
    assert figure(page(row, design=None), "Score") == "84.9"


@pytest.mark.parametrize(
    ("row", "cuts", "said"),
    [
        (person(130), [1], "at or above the cut score of 115. The whole likely range agrees"),
        (person(113), [1], "below the cut score of 115. The likely range includes the cut"),
        (person(100), [-1, 1], "level 1 (85 to under 115). The whole"),
        (person(70), [-1, 1], "level 0 (under 85)."),
        (person(70, decision="fail"), [], "Decision: below the cut score."),
        (
            person(113, decision="pass", stop="decision"),
            [1],
            "above the cut score of 115. The answ",
        ),
        (person(130, decision="pass", stop=None), [1], "no decision until the test is finished"),
        (person(130, flag="all_highest"), [], "cannot show how high"),
        (person(70, flag="all_lowest"), [], "cannot show how low"),
        (person(190, 1e5, flag="all_highest"), [], "Likely range not known"),
        (person(100, stop="ended"), [], "ended early"),
    ],
)
def test_decisions_and_scores_that_need_care(row, cuts, said):
    assert said in page(row, cuts=cuts).text


def test_an_attempt_has_no_score_until_it_has_an_answer():
    test = oc.AdaptiveTest("urry-a", max_items=3, scale=(50, 10))
    attempt = test.start(seed=1)
    shown = page(attempt, test, name="Person One")
    assert "not finished" in shown.text
    assert "There is no score" in shown.text
    assert not re.search(r"\d", shown.text)
    first = attempt.result
    for answer in (1, 0, 1):
        attempt.answer(attempt.next_item(), answer)
    shown = page(attempt, None, earlier=[first, attempt.result])
    assert figure(shown, "Score") == f"{attempt.result.score:.0f}"
    assert shown.row("Sitting 2")[-1] == "0, not reliable"
    assert "Sitting 1" not in shown.text


def test_each_earlier_sitting_has_its_change():
    # With SEs of 3 and 4, a change is reliable beyond 1.96 × 5 = 9.8.
    earlier = {
        "far below": person(90.1, 4),
        "just below": person(90.3, 4),
        "above": person(110, 4),
        "ceiling": person(80, 4, flag="all_highest"),
        "open": person(80, 4, stop=None),
    }
    shown = page(person(100, 3), earlier={label: table(row) for label, row in earlier.items()})
    assert [row[-1] for row in shown.rows[1:-1]] == [
        *("+10, reliable rise", "+10, not reliable", "−10, reliable fall", "+20, cannot be judged")
    ]


def test_the_verdicts_are_those_of_change():
    test = oc.AdaptiveTest("urry-a", max_items=6)
    before, after = (test.simulate(60, seed=seed) for seed in (1, 2))
    shown = page(after, None, earlier=before)
    said = ["reliable rise" in r[-1] or "fall" in r[-1] for r in shown.rows if r[0] == "Sitting 1"]
    assert said == oc.change(before, after).reliable.tolist()
    assert 0 < sum(said) < 60


def test_dated_sittings_are_put_in_order_and_a_later_one_is_refused():
    may, june, july = (table(person(100, started=f"2025-0{m}-04T09:00:00+0000")) for m in (5, 6, 7))
    shown = page(july, earlier={"b": june, "a": may})
    assert [row[0] for row in shown.rows[1:3]] == ["a, 4 May 2025", "b, 4 June 2025"]
    with pytest.raises(oc.InputError, match="sat this after"):
        page(june, earlier=july)


def test_the_oldest_of_many_sittings_are_left_out():
    shown = page(person(100), earlier=[table(person(90 + n)) for n in range(15)])
    assert [row[0] for row in shown.rows[1:-1]] == [f"Sitting {n}" for n in range(4, 16)]
    assert "leaves out 3 older sittings" in shown.text


def test_a_profile_gives_no_score_for_an_ability_without_answers():
    bank = oc.generate_bank(60, groups=3, seed=1).replace(dimensions="group", correlations=0.5)
    first, _, last = bank.dimensions
    options = {"composite": {first: 1}, "dimension_weights": {last: 0}}
    test = oc.AdaptiveTest(bank, max_items=8, scale=(500, 100), **options)
    study = test.simulate(1, seed=1)
    (row,) = study.frame().to_dicts()
    shown = page(study, None, earlier=study)
    assert figure(shown, "Score") == f"{row['score_composite']:.0f}"
    assert shown.row(first)[0] == f"{row[f'score_{first}']:.0f}"
    assert row[f"score_{last}"] is not None
    assert shown.row(last) == ["none", "no answers"]
    assert shown.row("Sitting 1")[-1] == "none"
    assert "Some areas had no answers" in shown.text


def test_a_persons_file_is_the_same_whoever_else_is_in_the_class():
    own, past = person(100, name="Person One"), person(90, name="one, person")
    others = [person(40, 9, "2", name="Person Two"), person(160, 1, "3", name="Person Three")]
    options = {"design": DESIGN, "folder": "out"}
    alone = oc.person_reports(table(own), earlier=table(past), **options)["1"].read_bytes()
    files = oc.person_reports(table(*others, own), earlier=table(past, *others), **options)
    assert files["1"].read_bytes() == alone
    assert b"reliable rise" in alone


def test_an_id_with_another_name_is_not_taken_for_the_same_person(caplog):
    shown = page(person(100, name="Person One"), earlier=table(person(77, name="Person Two")))
    assert shown.rows == []
    assert "another name" in caplog.text


def test_file_names_are_safe_and_distinct():
    ids = ["S01", "../up", "a/b", "a\\b", "a-b", "ab", "AB", "CON", "..", "é" * 300, "é" * 301, "?"]
    files = oc.person_reports(table(*(person(100, id=own) for own in ids)), folder="out")
    assert sorted(Path().rglob("*.*")) == sorted(files.values())
    assert len({path.name.casefold() for path in files.values()}) == len(ids)
    assert files["S01"] == Path("out/report-S01.html")
    for own, path in files.items():
        assert re.fullmatch(r"report-[\w.~-]{1,60}\.html", path.name)
        assert f"ID {own}" in Document(path.read_text(encoding="utf-8")).texts


def test_text_stays_text():
    row = {"id": MARKUP, "name": MARKUP + "!", f"theta_{MARKUP}": 0.0, f"se_{MARKUP}": 0.3}
    texts = {"title": MARKUP, "note": MARKUP, "bands": {MARKUP: 0}}
    shown = page(row, earlier={MARKUP: table(row)}, **texts)
    assert not {"script", "b"} & set(shown.tags)
    assert shown.text.count(MARKUP) == 10
    assert shown.links == []


def test_a_users_own_columns_are_not_taken_for_ours(caplog):
    marks = zip((70, 90, 110, 130), (3, 9, 4, 20), "ABAB", strict=True)
    rows = [person(s, id=str(s), score=m, band=band, decision="keep") for s, m, band in marks]
    shown = page(table(*rows), None)
    assert figure(shown, "Score") == "−2.00"
    assert not re.search("Band|Decision", shown.text)
    assert len(caplog.records) == 3


def test_a_score_without_its_se_still_gives_the_scale():
    rows = [person(score, 5, str(score)) | {"score": score} for score in (70, 90, 130)]
    assert figure(page(table(*rows), None), "Likely range") == "60 to 80"


SCALED = person(100) | {"score": 50, "score_se": 2}


@pytest.mark.parametrize(
    ("results", "options", "cause"),
    [
        (table(SCALED), {}, "on the scale 50,10, not 100,15"),
        (table(person(100, band="High")), {}, "these bands give 'Middle'"),
        (table(person(100, decision="pass")), {"cuts": 1}, "these cuts cannot give"),
        (table(person(100), person(90)), {}, "repeats 1"),
        (table(person(100) | {"se": None}), {}, "has no SE"),
        (table(person(100, lower=1, upper=2)), {}, "outside its own interval"),
        (table({"id": 1, "points": 3}), {}, "need the columns theta and se"),
        (table(person(100, step=1, item="q1")), {}, "a row for each answer"),
        (table(person(100)), {"earlier": table(person(90, id="2"))}, "match none"),
        (table(person(100)), {"earlier": table(SCALED)}, "another reporting scale"),
        (table(person(100)), {"earlier": table({"id": 1, "theta_x": 0, "se_x": 1})}, "scores on x"),
        (table(person(100), person(90, id="2")), {"name": "One"}, "name is for one person"),
        (table(person(100)), {"design": "bank.csv"}, "a design is a .toml"),
        (table(person(100)), {"folder": "no/such"}, "cannot be made"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(results, options, cause):
    with pytest.raises(oc.InputError, match=cause):
        page(results, **options)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_command_gives_the_pages_that_python_gives(run, suffix):
    Path("test.toml").write_text(
        'bank = "urry-a"\nscale = [50, 10]\nbands = {None = 0, Some = 50}\ncuts = [0.5]\n'
        'decide = "sprt"\n[serve]\ntitle = "Mood"'
    )
    test = oc.AdaptiveTest.from_file("test.toml")
    spring, autumn = (test.simulate(20, seed=seed) for seed in (1, 2))
    oc.write_table(spring.frame()[np.arange(20)[::-1]], f"spring.{suffix}")
    oc.write_table(autumn.frame(), f"autumn.{suffix}")
    command = f"report autumn.{suffix} --design test.toml --earlier spring.{suffix}"
    assert "20 files in each" in run(command, "--out", "all.html", "--folder", "each").out
    expected = page(autumn, None, earlier={"spring": spring}, title="Mood")
    assert Document(Path("all.html").read_text(encoding="utf-8")).text == expected.text
    assert expected.tags.count("article") == 20
    assert "say where to write" in run(command, status=2).err
