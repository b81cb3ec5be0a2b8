import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from owencat.common.errors import InputError
from owencat.io.deck import read_deck
from owencat.io.fortran import Layout


def job(title, rule, parameters, formats, people, lines_each=1):
    """Cards as the appendix of Urry (1971) lays them out."""
    cards = [
        f"{title:<72}{len(formats):4}{len(people) // lines_each:4}",
        f"{'A BANK':<62}{rule:2}{2:4}{0.25:8.4f}{len(parameters[0]):4}",
    ]
    for values in parameters:
        cards += ["".join(f"{v:>8}" for v in values[n : n + 10]) for n in range(0, len(values), 10)]
    return "".join(card + "\n" for card in [*cards, *formats, *people])


TWO = job("TWO", 1, [[16000, 1.5, 1.0], [-7500, "", ".75"]], ["(I4,100I1)"], ["   1101", "  020 1"])
THREE = job(
    "THREE",
    2,
    [[1.6] * 11, [0.0] * 11, [0.2] * 11],
    ["(I4,1X,", "6I1/(5I1))"],
    ["   7 111111", "00001"],
    2,
)


def test_a_deck_of_both_programs(saved):
    two, three = read_deck(saved(TWO + THREE + "\n"))
    paper = {"select": "urry-1971", "ties": "first", "scoring": "owen"}
    assert (two.title, two.design) == ("TWO", paper | {"max_items": 2})
    assert [list(v) for v in (two.bank.a, two.bank.b, two.bank.c)] == [
        [1.6, 1.5, 1],
        [-0.75, 0, 0.75],
        [0, 0, 0],
    ]
    assert two.responses.people["id"].to_list() == ["1", "02"]
    assert two.responses.scores.tolist() == [[1, 0, 1], [0, 0, 1]]
    assert three.design == paper | {"max_items": 11, "se": 0.25}
    assert list(three.bank.c) == [0.2] * 11
    assert three.responses.scores.tolist() == [[1] * 6 + [0, 0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 1   2  0", " 4   2  0", "line 2, columns 63-64: ITERM"),
        (" 1   2  0", " 1   9  0", "line 2, columns 65-68: IUSE"),
        ("     1.5", "     1,5", "line 3, columns 9-16: item 2's slope"),
        ("100I1", "2I1", "line 5: the format has an id and 2 answers"),
        ("1101", "1121", "line 6, item 2: '2'"),
        ("  020 1\n", "", "ends before the answers of person 2"),
    ],
)
def test_a_fault_names_its_card(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        read_deck(saved(TWO.replace(old, new)))


def test_layouts_place_their_fields():
    fields = Layout("( a3, 2x, 2(I1, 1X), T20, F4.1, TL6, I2 / 2i1 )").fields()
    assert [field[:3] for field in fields] == [
        (0, 0, 3), (0, 5, 1), (0, 7, 1), (0, 19, 4), (0, 17, 2), (1, 0, 1), (1, 1, 1),
    ]  # fmt: skip


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"(),/XT.", "I1", "A4", "F8.4", "0", "3", "999"]), max_size=12))
def test_any_layout_gives_fields_or_a_clear_error(pieces):
    try:
        fields = list(Layout("".join(pieces)).fields())
    except InputError:
        return
    assert fields
    assert all(field.start >= 0 and field.size > 0 for field in fields)


@settings(max_examples=150)
@given(st.integers(0, len(TWO + THREE)), st.integers(0, 3), st.text("019 .-E(),/I\né", max_size=3))
def test_a_damaged_deck_gives_jobs_or_a_clear_error(tmp_path_factory, place, lost, added):
    path, deck = tmp_path_factory.getbasetemp() / "fuzzed.deck", TWO + THREE
    path.write_text(deck[:place] + added + deck[place + lost :], encoding="utf-8")
    try:
        jobs = read_deck(path)
    except InputError:
        return
    assert all(set(job.responses.scores.ravel()) <= {0, 1} for job in jobs)
