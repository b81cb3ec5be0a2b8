import random

import numpy as np
import pytest
from blueprints.checker import holds, typed
from blueprints.pools import PLAIN, table

from owencat import InputError
from owencat.assembly.attributes import Attributes
from owencat.assembly.conditions import matching

COLUMNS = {
    "ID": ["a", "b", "c", "d"],
    "DOK": ["1", "2.0", "10", ""],
    "Content Area": ["x", "y, z", "", "NA"],
    "P": ["-0,5", "0,25", "1e-1", "3"],
    "CODE": ["1.1", "1.10", "1.2", "1.2"],
    "LONG": ["900", "1,200", "40", "7"],
    "NEW": ["TRUE", "FALSE", "TRUE", ""],
}
ITEMS = Attributes("item", 4, {name: np.array(v, dtype=object) for name, v in COLUMNS.items()})


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("DOK == 2", "b"),
        ('dok == "2"', "b"),
        ("DOK >= 2", "bc"),
        ("2 > DOK", "a"),
        ("DOK != 2", "ac"),
        ("!DOK == 2", "ac"),
        ("!(DOK > 1)", "a"),
        ("!DOK %in% c(1, 2L)", "cd"),
        ("DOK %in% 1:3", "ab"),
        ("DOK %in% c(1, 9:11)", "ac"),
        ("is.na(DOK)", "d"),
        ("!is.na(CONTENT.AREA)", "ab"),
        ("`Content Area` == 'y, z'", "b"),
        ("CONTENT_AREA != “x”", "bc"),
        ('CONTENT.AREA == ""', "cd"),
        ("P < -0.25 | P > .2 & DOK == 2", "ab"),
        ("(P < -0.25 | P > .2) & DOK == 2", "b"),
        ("DOK > 1 | P == 3", "bcd"),
        ("!(DOK > 1 & P < 3)", "ad"),
        ("P < DOK", "abc"),
        ('ID > "b"', "cd"),
        ('CODE == "1.10"', "b"),
        ("NEW", "ac"),
        ("!NEW || NEW == FALSE", "b"),
    ],
)
def test_conditions_mean_what_they_do_in_r(condition, ids):
    assert "".join(np.array(COLUMNS["ID"])[matching(condition, ITEMS).found]) == ids


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("DOK = 2", "write == to compare"),
        ("DOKK == 2", "did you mean 'DOK'"),
        ("ID == x", "no item attribute is called 'x'"),
        ('ID == "a', "quote is not closed"),
        ("DOK == c(1, 2)", "write %in%"),
        ("DOK %in% c(1, 2", "found the end"),
        ("ID > 2", "has the value 'a'"),
        ("CODE == 1.1", "has both 1.1 and 1.10"),
        ("LONG > 100", "has the value '1,200'"),
        ("DOK & P > 1", "DOK is not true or false"),
        ("1 < DOK < 3", "'<' at character 9"),
        ("DOK == 1e999", "expected a number"),
        ('system("ls")', r"system\(\) cannot be used"),
        ("(" * 5000 + "NEW" + ")" * 5000, "40 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_are_named(condition, message):
    with pytest.raises(InputError, match=message):
        matching(condition, ITEMS)


def random_condition(rng, depth):
    if depth == 0:
        return rng.choice(
            [
                f"WORDS {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {rng.randrange(5, 40)}",
                f'AREA {rng.choice(["==", "!="])} "{rng.choice(["algebra", "number"])}"',
                f"LEVEL %in% c(2, {rng.choice([9, 10])})",
                "is.na(NOTE)",
            ]
        )
    left, right = (random_condition(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice(["{} & {}", "{} | {}", "({} | {})", "!({} & {})", "!{} | {}"]).format(
        left, right
    )


def test_random_conditions_agree_with_the_checker():
    rng, rows = random.Random(1), [typed(row) for row in PLAIN.rows.values()][:30]
    items = Attributes("item", 30, {name: v[:30] for name, v in PLAIN.bank.attributes.items()})
    for _ in range(200):
        condition = random_condition(rng, 4)
        expected = [holds(condition, row) for row in rows]
        assert matching(condition, items).found.tolist() == expected, condition


PIECES = [
    *["DOK", "ID", "P", "NEW", "`Content Area`", "is.na(", "c(", "c", "(", ")", "[", "]", ",", "!"],
    *["&", "|", "==", "!=", "<", ">=", "%in%", "%", ":", "-", "+", "1", "2.5", "1e308", "TRUE"],
    *['"a"', '""', '"1"', '"', "'", "`", " ", "\n", "\0", "é", "²", "٣", "_", "NA", "nan", "inf"],
]


def mangled(rng, condition):
    for _ in range(rng.randrange(3)):
        place = rng.randrange(len(condition) + 1)
        condition = condition[:place] + rng.choice(PIECES) + condition[place + rng.randrange(4) :]
    return condition


def test_rubbish_gives_a_result_or_a_clear_error():
    rng, results = random.Random(2), 0
    operands = ["DOK", "ID", "P", "NEW", "is.na(P)", "(DOK > 1)", '"a"', '""', "-1", "1:3", "c(1)"]
    for _ in range(10_000):
        sign = rng.choice(["==", "!=", "<", ">=", "%in%", "&", "|"])
        near = mangled(rng, f"{rng.choice(operands)} {sign} {rng.choice(operands)}")
        for condition in (near, "".join(rng.choices(PIECES, k=rng.randrange(8)))):
            try:
                found = matching(condition, ITEMS).found
            except InputError:
                continue
            assert (found.shape, found.dtype) == ((4,), bool), condition
            results += 1
    assert results > 500


def test_rubbish_rows_give_a_test_or_a_clear_error():
    rng, built = random.Random(3), 0
    kinds = ["Number", "Sum", "Mean", "Include", "Exclude", "AllOrNone", "Enemy", "Order"]
    for _ in range(250):
        start = rng.choice(["WORDS", "WORDS[LEVEL == 2]", "", random_condition(rng, 1)])
        bounds = sorted(rng.choices([0, 1, 3, 50, 200, 1e9], k=2))
        row = (rng.choice(kinds), "Item", mangled(rng, start), *bounds)
        try:
            test = PLAIN.test(table(("Number", "Item", "", 6, 6), row))
        except InputError:
            continue
        assert test.start(seed=1).next_item() is not None
        built += 1
    assert built > 10


def test_an_accent_stored_apart_is_the_same_value():
    items = Attributes("item", 3, {"area": np.array(["géo", "ge\u0301o", "geo"], dtype=object)})
    for value in ("géo", "ge\u0301o"):
        assert matching(f'area == "{value}"', items).found.tolist() == [True, True, False]
