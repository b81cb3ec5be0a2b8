"""An independent reading of TestDesign's constraint tables. It imports nothing from the product."""

import csv
import re
from collections import Counter
from itertools import groupby


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def typed(row):
    def value(text):
        try:
            return float(text)
        except ValueError:
            return text

    return {name.upper().replace(" ", "_"): value(str(text)) for name, text in row.items()}


def holds(condition, row):
    """The tests' own conditions are trusted, so Python can evaluate them."""
    python = re.sub(r"is\.na\((\w+)\)", r"(\1 == '')", condition)
    python = re.sub(r"%in% c\((.*?)\)", r" in (\1,)", python)
    python = re.sub(r"(?<=[A-Z])\.(?=[A-Z])", "_", python)
    python = re.sub("!(?!=)", " not ", python).replace("&", " and ").replace("|", " or ")
    return eval(python.strip(), {}, row)


class Checker:
    def __init__(self, constraints, items, stimuli=()):
        self.constraints = [row for row in constraints if row.get("ONOFF") != "OFF"]
        self.items = {row["ID"]: typed(row) for row in items}
        self.stimuli = {row["STID"]: typed(row) for row in stimuli}
        self._matches = {}

    def broken(self, ids):
        """The ids of the constraints that a test breaks."""
        runs = [name for name, _ in groupby(self.items[i].get("STID", "") for i in ids) if name]
        faults = [
            row["CONSTRAINT_ID"] for row in self.constraints if not self._kept(row, ids, runs)
        ]
        faults += ["repeated item"] * (len(set(ids)) < len(ids))
        return faults + ["split passage"] * (len(set(runs)) < len(runs))

    def _matching(self, what, condition, units):
        if (what, condition) not in self._matches:
            found = {name for name, row in units.items() if not condition or holds(condition, row)}
            self._matches[what, condition] = found
        return self._matches[what, condition]

    def _kept(self, row, ids, runs):
        kind, what, condition = row["TYPE"], row["WHAT"], row["CONDITION"]
        units, given = (self.items, ids) if what == "Item" else (self.stimuli, runs)

        def within(*figures):
            return all(float(row["LB"]) - 1e-9 <= n <= float(row["UB"]) + 1e-9 for n in figures)

        if kind == "Order":
            values = [units[name][condition] for name in given]
            return values == sorted(values)
        if kind in ("Sum", "Mean"):
            name, _, among = condition.removesuffix("]").replace("[", ",", 1).partition(",")
            counted = self._matching(what, among, units)
            total = sum(units[unit][name] for unit in given if unit in counted)
            return within(total if kind == "Sum" else total / len(given))
        if condition == "Per Stimulus":
            counts = Counter(self.items[name]["STID"] for name in ids)
            return within(*(count for name, count in counts.items() if name))
        if condition in next(iter(units.values())):
            counts = Counter(units[name][condition] for name in given)
            return within(*(counts[unit[condition]] for unit in units.values()))
        matching = self._matching(what, condition, units)
        count = len(matching & set(given))
        if kind == "Number":
            return within(count)
        allowed = {"Include": [len(matching)], "Exclude": [0], "Enemy": [0, 1]}
        return count in (allowed | {"AllOrNone": [0, len(matching)]})[kind]
