import pytest
from blueprints.pools import PLAIN, READING, table

import owencat as oc

CLEAN = """CONSTRAINT_ID,TYPE,WHAT,CONDITION,LB,UB,ONOFF
C1,Number,Item,,8,8,
C2,Number,Item,"AREA %in% c(""algebra"", ""number"")",3,4,
C3,Mean,Item,WORDS,10.5,30,
C4,Enemy,Item,WORDS < 9,,,
"""
AS_SAVED = {
    "european": """Grade 5 blueprint;;;;;

constraint;type;what;condition;lb;ub
C1;COUNT;item;;8;8
;;;;;
C2;number;ITEM;"AREA %in% c(""algebra"", ""number"")";3;4
C3;Average;Items;WORDS;10,5;30
C4;Mutually Exclusive;Item; WORDS < 9 ;;
""",
    "from R": """"","CONSTRAINT_ID","TYPE","WHAT","CONDITION","LB","UB","ONOFF"
"1","C1","Number","Item",NA,8,8,NA
"2","C2","Number","Item","AREA %in% c(""algebra"", ""number"")",3,4,"ON"
"3","C3","Mean","Item","WORDS",10.5,30,NA
"4","C4","Enemy","Item","WORDS < 9",NA,NA,NA
"5","C5","Anything","Item","unfinished (",3,1,"off"
""",
}


def design(folder, text):
    (folder / "rules.csv").write_text(text, encoding="utf-8")
    (folder / "test.toml").write_text('blueprint = "rules.csv"')
    return oc.AdaptiveTest.from_file(folder / "test.toml", PLAIN.bank).design


@pytest.mark.parametrize("name", AS_SAVED)
def test_files_as_people_save_them(tmp_path, name):
    assert design(tmp_path, AS_SAVED[name]) == design(tmp_path, CLEAN)


def test_the_blueprint_sets_the_length_and_no_precision_target(tmp_path):
    read = design(tmp_path, CLEAN)
    assert (read.max_items, read.target_se) == (8, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("C4,Enemy", "C4,Enmy", "rules.csv: line 5: type"),
        ("3,4,", "4,3,", "line 3: UB is below LB"),
        ("3,4,", "3.5,4,", "line 3: .*whole numbers"),
        ("3,4,", "three,4,", "line 3, column LB"),
        ("3,4,", ",,", "line 3: it needs LB, UB or both"),
        ("3,4,", "3,4,no", "line 3: ONOFF is"),
        ("CONDITION", "CONDITON", "did you mean 'CONDITION'"),
        ("algebra", "algebre", "C2: .*no item has AREA = 'algebre'.*did you mean 'algebra'"),
        ("WORDS < 9", "WORDS < 0", "C4: .*would do nothing"),
        ("Item,WORDS,", "Item,NOTE,", "C3: .*every item needs a value of NOTE"),
        ("C4,Enemy,Item", "C4,Enemy,Stimulus", "C4: .*needs passages"),
        (",8,8,", ",0,0,", "line 2: a test needs at least one item"),
    ],
)
def test_faults_are_placed(tmp_path, old, new, message):
    with pytest.raises(oc.InputError, match=message):
        design(tmp_path, CLEAN.replace(old, new))


def test_every_passage_needs_its_row():
    rules = table(("Number", "Stimulus", "GENRE", 1, 1))
    with pytest.raises(oc.InputError, match="no row for the passages S0"):
        oc.AdaptiveTest(READING.bank, blueprint=rules, stimuli=READING.stimuli[1:])
    with pytest.raises(oc.InputError, match="stimuli needs a blueprint"):
        oc.AdaptiveTest(READING.bank, stimuli=READING.stimuli)


def test_the_encoding_option_covers_the_blueprint(tmp_path):
    (tmp_path / "rules.csv").write_text(CLEAN.replace("C1", "Длина"), encoding="cp1251")
    test = oc.AdaptiveTest(PLAIN.bank, blueprint=tmp_path / "rules.csv", encoding="cp1251")
    assert test.design.blueprint[0].id == "Длина"
