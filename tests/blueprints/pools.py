"""Small made-up pools and blueprints."""

import numpy as np
from blueprints.checker import Checker

import owencat as oc

COLUMNS = ("TYPE", "WHAT", "CONDITION", "LB", "UB")


def table(*rows):
    return [
        {"CONSTRAINT_ID": f"C{n}", **dict(zip(COLUMNS, map(str, (*row, "", "")), strict=False))}
        for n, row in enumerate(rows, 1)
    ]


class Pool:
    def __init__(self, size=120, per_passage=0, seed=0):
        rng = np.random.default_rng(seed)
        self.ids = [f"I{n}" for n in range(size)]
        self.columns = {
            "AREA": rng.choice(["algebra", "geometry", "number"], size),
            "FORMAT": rng.choice(["MC", "CR"], size, p=[0.7, 0.3]),
            "LEVEL": rng.choice([2, 9, 10], size),
            "WORDS": rng.integers(5, 40, size),
            "NOTE": rng.choice(["", "1", "2"], size),
        }
        self.stimuli = []
        if per_passage:
            count = size // per_passage - 2
            names = [f"S{n // per_passage}" for n in range(count * per_passage)]
            self.columns["STID"] = names + [""] * (size - len(names))
            self.stimuli = [
                {"STID": f"S{n}", "GENRE": str(n % 3), "LINES": str(10 + n)} for n in range(count)
            ]
        a, b = rng.uniform(0.7, 2.2, size), rng.normal(size=size)
        self.bank = oc.Bank(a, b, metric=1.7, ids=self.ids, attributes=self.columns)
        self.rows = {
            name: {"ID": name, **{key: values[n] for key, values in self.columns.items()}}
            for n, name in enumerate(self.ids)
        }

    def test(self, blueprint, **options):
        return oc.AdaptiveTest(self.bank, blueprint=blueprint, stimuli=self.stimuli, **options)

    def checker(self, blueprint):
        return Checker(blueprint, self.rows.values(), self.stimuli)

    def values(self, attribute, ids):
        return [self.rows[name][attribute] for name in ids]


def forms(study):
    """Each person's items, in order."""
    return study.trace().group_by("id", maintain_order=True).agg("item")["item"].to_list()


def simulated(test, people=12, seed=1, **options):
    return forms(test.simulate(people, seed=seed, trace=True, **({"threads": 1} | options)))


PLAIN, READING = Pool(), Pool(per_passage=6)
ITEM_RULES = table(
    ("Number", "Item", "", 12, 12),
    ("Number", "Item", "AREA", 3, 5),
    ("Number", "Item", 'FORMAT == "CR" & LEVEL >= 9', 4, 4),
    ("Number", "Item", "!is.na(NOTE)", 2, 5),
    ("Sum", "Item", "WORDS", 200, 230),
    ("Sum", "Item", "WORDS, LEVEL == 2", 30, 60),
    ("Mean", "Item", "LEVEL", 7.5, 8.5),
    ("Include", "Item", 'ID %in% c("I3", "I4")'),
    ("Exclude", "Item", "WORDS > 33 & LEVEL == 10"),
    ("Enemy", "Item", "WORDS < 12"),
    ("AllOrNone", "Item", "WORDS == 20"),
    ("Order", "Item", "LEVEL"),
)
PASSAGE_RULES = table(
    ("Number", "Item", "", 14, 14),
    ("Number", "Stimulus", "", 3, 3),
    ("Number", "Item", "Per Stimulus", 3, 5),
    ("Number", "Stimulus", "GENRE", 1, 1),
    ("Number", "Item", "AREA", 4, 5),
    ("Sum", "Stimulus", "LINES", 45, 55),
    ("Exclude", "Stimulus", 'STID == "S7"'),
    ("Enemy", "Stimulus", "LINES >= 20"),
    ("Order", "Passage", "GENRE"),
)
