"""Read the findings of many random designs, and hold every sentence to the figures.

A sentence that no pattern here can read fails its test, and so does a pattern that is never met.
"""

import re
from itertools import combinations
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from reading import Document
from scipy import stats

import owencat as oc
from owencat.reports import study_page
from owencat.reports.page import Page

NUMBER = r"([-+]?\d[\d,]*(?:\.\d+)?%?)"


def shows(text, value):
    """Whether the text is this value, rounded."""
    digits = text.rstrip("%").partition(".")[2]
    value = value * 100 if text.endswith("%") else value
    return abs(number(text) - value) <= 0.5001 * 10 ** -len(digits)


def number(text):
    return float(text.rstrip("%").replace(",", ""))


class Reader:
    """A method's docstring is a sentence, with # for a number. It says whether that is true."""

    def read(self, findings):
        """The names of the methods that read these findings."""
        met = []
        for sentence in re.split(r"(?<=\.) (?=[A-Z\d])", " ".join(findings)):
            known = [
                (name, match)
                for name, pattern in self.patterns().items()
                if (match := re.fullmatch(pattern + r"\.", sentence))
            ]
            assert len(known) == 1, sentence
            name, match = known[0]
            assert getattr(self, name)(*match.groups()), sentence
            met.append(name)
        return met

    @classmethod
    def patterns(cls):
        return {
            name: " ".join(method.__doc__.split()).removesuffix(".").replace("#", NUMBER)
            for name, method in vars(cls).items()
            if name.startswith("says_")
        }


class StudyReader(Reader):
    """Its figures come from each person's steps, and from the page's own tables."""

    def __init__(self, study, page, weights):
        self.study, self.page, self.design, self.weights = study, page, study.design, weights
        steps = study.trace()
        self.saw = np.zeros((len(study), len(study.bank)))
        self.saw[steps["id"].cast(int) - 1, steps["item"].cast(int) - 1] = 1
        self.exposure = self.mean(self.saw)
        self.capped = self.exposure[1:] if self.design.first_item else self.exposure
        self.lengths = study.items[weights > 0]
        self.error = None if study.true_theta is None else study.theta - study.true_theta
        self.quotas = self.design.content.get("group", {})
        self.counts = {v: self.saw @ (study.bank.attribute("group") == v) for v in self.quotas}
        self.shares = {v: self.mean(n) / self.mean(study.items) for v, n in self.counts.items()}
        self.gaps = {v: abs(self.shares[v] - q.share) for v, q in self.quotas.items() if q.share}
        self.broken = [
            v
            for v, q in self.quotas.items()
            if q.max and not all(q.min <= n <= q.max for n in self.counts[v][weights > 0])
        ]

    def mean(self, values):
        return np.average(values, axis=0, weights=self.weights)

    def tabled(self, name, text):
        return text in self.page.row(name)[0]

    def information(self, theta):
        bank = self.study.bank
        p = 1 / (1 + np.exp(-bank.metric * bank.a * (np.asarray(theta)[..., None] - bank.b)))
        return ((bank.metric * bank.a) ** 2 * p * (1 - p)).sum(axis=-1)

    def due(self):
        """The sentences that must not be left out."""
        cap, target = self.design.max_exposure, self.design.target_se
        due = {
            "says_cap_broken": cap and self.capped.max() > cap + 0.001,
            "says_shares_missed": max(self.gaps.values(), default=0) > 0.0201,
            "says_limits_broken": self.broken,
            "says_precision": target and self.mean(self.study.se <= target) < 0.989,
        }
        return {name for name, holds in due.items() if holds}

    def says_length(self, mean, low, high, same, se):
        r"""(?:A test takes # items on average \(# to #\)|Every test takes # items?)(?:, and the
        mean standard error is #)?."""
        if se and not shows(se, self.mean(self.study.se)):
            return False
        shown = (mean, low, high) if mean else [same] * 3
        actual = self.mean(self.study.items), self.lengths.min(), self.lengths.max()
        return all(map(shows, shown, actual)) and self.tabled("Items each", mean or same)

    def says_accuracy(self, r, rmse):
        """Its scores correlate # with true theta, with an RMSE of #."""
        actual = np.corrcoef(self.study.theta, self.study.true_theta)[0, 1]
        return shows(r, actual) and shows(rmse, np.mean(self.error**2) ** 0.5)

    def says_precision(self, share, target):
        """# of the tests end with an SE within the target of #."""
        actual = self.mean(self.study.se <= self.design.target_se)
        tabled = self.tabled("Final SE within target", f"{share} (target {target})")
        return shows(share, actual) and shows(target, self.design.target_se) and tabled

    def says_decided(self, share):
        """A sure decision stops # of the tests, whatever their SE."""
        actual = self.mean(self.study.stop == "decision")
        return shows(share, actual) and self.tabled("Stopped by", f"sure decision {share}")

    def says_coverage(self, share, fault):
        r"""The 95% intervals cover the true theta of # of examinees(?:, so they are too (\w+) for
        these people)?."""
        truth = self.study.true_theta
        actual = np.mean((self.study.lower <= truth) & (truth <= self.study.upper))
        z = (actual - 0.95) / (0.95 * 0.05 / len(truth)) ** 0.5
        expected = None if abs(z) < 1.96 else "narrow" if z < 0 else "wide"
        return (
            shows(share, actual) and self.tabled("95% intervals cover", share) and fault == expected
        )

    def says_bias(self, theta, way, size):
        """Near a true theta of #, scores are too (high|low) by # on average."""
        rows = [row for row in self.page.rows if re.fullmatch(r"[-+]\d\.\d\d", row[0])]
        row = min(rows, key=lambda row: abs(number(row[0]) - number(theta)))
        bias = number(row[self.page.row("Theta").index("Bias") + 1].split()[0])
        near = abs(number(row[0]) - number(theta)) < 0.06
        return near and abs(bias - number(size) * (1 if way == "high" else -1)) < 0.006

    def says_right(self, share):
        """# of the decisions at the cut scores are right."""
        passes = self.study.true_theta >= self.design.cuts[0]
        actual = np.mean((self.study.decision == "pass") == passes)
        return shows(share, actual) and self.tabled("Decisions that are right", share)

    def says_probably_right(self, share):
        """An estimated # of the decisions at the cut scores are right."""
        below, above = self.study.probabilities.T
        estimate = self.mean(np.where(self.study.decision == "pass", above, below))
        return self.error is None and shows(share, estimate)

    def says_rough(self, side, edge, low, high, share, items, least):
        r"""The bank can't measure precisely (?:(below|above) about #|from # to #) \(# of people\),
        where all # items together have an information under #."""
        self.cure = {"below": "for the low end", "above": "for the high end"}.get(side)
        ends = {"below": ("-99", edge), "above": (edge, "99")}.get(side, (low, high))
        (low, high), slack = map(number, ends), 0.06
        thetas = self.study.theta if self.error is None else self.study.true_theta
        fewest, most = (
            self.mean((thetas > low + s) & (thetas < high - s)) for s in (slack, -slack)
        )
        within = thetas[(thetas > low + slack) & (thetas < high - slack) & (abs(thetas) < 3)]
        return (
            fewest - 0.006 <= number(share) / 100 <= most + 0.006
            and shows(items, len(self.study.bank))
            and shows(least, 0.5**-2 - 1)  # The prior gives the rest of an SE of 0.5.
            and (self.information(within) < number(least)).all()
        )

    def says_cure(self, cure):
        r"""It needs items (?:in that range|(for the \w+ end))."""
        return cure == self.cure

    def says_all_rough(self, low, high, _, least):
        """The bank can't measure precisely anywhere from # to #: all # items together have an
        information under #."""
        return self.information(np.linspace(number(low), number(high))).max() < number(least)

    def says_use(self, top, overlap, unused, items):
        """The most used item is seen by # of examinees, two tests share # of their items on
        average, and (?:# of the # items (?:is|are) never used|every item is used)."""
        everyone = np.repeat(self.saw, self.weights, axis=0)
        shared = (everyone @ everyone.T)[~np.eye(len(everyone), dtype=bool)].mean()
        return (
            shows(top, self.exposure.max())
            and self.tabled("Highest item exposure", top)
            and self.page.row(str(self.exposure.argmax() + 1))[-1] == top
            and shows(overlap, shared / everyone.sum(axis=1).mean())
            and self.tabled("Items that two tests share", overlap)
            and shows(unused or "0", np.sum(self.exposure == 0))
            and shows(items or str(len(self.exposure)), len(self.exposure))
        )

    def says_cap_broken(self, cap, count, top):
        """The exposure cap of # is broken by # items?: up to # of examinees see one."""
        limit = self.design.max_exposure
        actual = limit, np.sum(self.capped > limit + 0.0005), self.capped.max()
        return all(map(shows, (cap, count, top), actual)) and self.tabled("Exposure cap", "broken")

    def says_cap_kept(self, cap):
        """The exposure cap of # is kept."""
        kept = 100 * self.capped.max() <= number(cap) + 0.05
        return kept and self.tabled("Exposure cap", f"{cap}, kept")

    def says_limits_kept(self, count):
        """Every test keeps the # content limits?."""
        return not self.broken and shows(count, len(self.quotas))

    def says_limits_broken(self, count, total, names):
        """Some tests break # of # content limits?: (.*)."""
        named = names == ", ".join(f"group = {value}" for value in self.broken)
        return named and shows(count, len(self.broken)) and shows(total, len(self.quotas))

    def says_shares_met(self, points):
        """Every content share is met, to within # percentage points."""
        return (
            -1e-6 < number(points) - 100 * max(self.gaps.values()) < 0.1001 and number(points) <= 2
        )

    def says_shares_missed(self, count, total):
        """The tests miss # of # content shares."""
        marked = sum(row[-1] == "missed" for row in self.page.rows)
        return shows(count, marked) and shows(total, len(self.gaps))

    def says_worst_share(self, value, share, target):
        """The furthest off is group = #, with # of the items against a target of #."""
        worst = self.gaps[value] == pytest.approx(max(self.gaps.values()))
        return (
            worst and shows(share, self.shares[value]) and shows(target, self.quotas[value].share)
        )


def random_design(random):
    options = {
        "se": [0.3, 0.5],
        "cuts": [[0.0], [-1.0]],
        "max_exposure": [0.6, 0.8],
        "first_item": ["1"],
        "content": ["group:1=0.5,2=0.3,3=0.2", "group:1=1..3,2=1..6"],
        "select": ["fisher", "difficulty"],
    }
    chosen = {k: v[random.integers(len(v))] for k, v in options.items() if random.random() < 0.5}
    return chosen | {"max_items": int(random.integers(3, 12))}


def random_bank(random):
    size, steepest = random.integers(30, 60), random.choice([0.4, 1.5, 2.5, 2.5])
    b = random.uniform(-1, 1) + random.uniform(-1.2, 1.2, size)
    groups = {"group": np.arange(size) % 3 + 1}
    return oc.Bank(random.uniform(0.3, steepest, size), b, metric=1, attributes=groups)


def random_study(random):
    test, weights = oc.AdaptiveTest(random_bank(random), **random_design(random)), np.ones(200, int)
    if random.random() < 0.6:
        population = random.choice(["normal:0,1", "normal:0,0.3", "normal:1.5,1", "grid"])
        return test.simulate(200, seed=1, population=str(population), trace=True), weights
    scores = oc.draw_responses(test.bank, random.normal(size=200), seed=1).astype(float)
    scores[:5, ::3] = np.nan
    weights = random.choice([0, 1, 2, 40], 200, p=[0.2, 0.5, 0.28, 0.02])
    frame = pl.DataFrame(scores, schema=list(test.bank.ids), nan_to_null=True)
    return test.replay(frame.with_columns(n=weights), weights="n", trace=True), weights


def test_a_studys_findings(monkeypatch):
    monkeypatch.setattr(Page, "figure", Mock())
    for plots in ("plots", "bank_plots"):
        monkeypatch.setattr(study_page, plots, Mock())
    met = set()
    for seed in range(80):
        study, weights = random_study(np.random.default_rng(seed))
        page = Document(study_page.study_page(study, oc.Profile.of(study), None, "", "").html())
        reader = StudyReader(study, page, weights)
        said = set(reader.read(page.findings))
        assert reader.due() <= said, seed
        met |= said
    assert met == StudyReader.patterns().keys()


class ComparisonReader(Reader):
    """It simulates each test again, and holds every pair against each other."""

    def __init__(self, studies):
        self.studies, self.names = studies, list(studies)
        self.cuts = {study.design.cuts for study in studies.values()} - {()}
        self.losses = {"RMSE": {}, "length": {}, "decisions": {}}
        for name, study in studies.items():
            squares = (study.theta - study.true_theta) ** 2
            # The delta method: these have the RMSE as their mean, and its error as theirs.
            self.losses["RMSE"][name] = (squares + squares.mean()) / (2 * squares.mean() ** 0.5)
            self.losses["length"][name] = study.items.astype(float)
            if study.design.cuts and len(self.cuts) == 1:
                passes = study.true_theta >= study.design.cuts[0]
                self.losses["decisions"][name] = -1.0 * ((study.decision == "pass") == passes)
        pairs = sum(len(list(combinations(losses, 2))) for losses in self.losses.values())
        self.critical = stats.t.isf(0.025 / pairs, len(study) - 1)
        self.counts = [key for key, losses in self.losses.items() if len(losses) == len(studies)]

    def beats(self, one, other, *keys):
        gains = [self.losses[key][other] - self.losses[key][one] for key in keys or self.counts]
        return any(gain.mean() > self.critical * stats.sem(gain) for gain in gains)

    def unbeaten(self, counts):
        assert set(re.split(", | and ", counts)) == set(self.counts)
        return [a for a in self.names if not any(self.beats(b, a) for b in self.names)]

    def leads(self, key, name, figure):
        losses = self.losses[key]
        self.close = [n for n in losses if n != name and not self.beats(name, n, key)]
        least = min(loss.mean() for loss in losses.values())
        return losses[name].mean() == least and shows(figure, abs(least))

    def says_most_right(self, name, share):
        r"""The most right decisions come from (\w+): #."""
        return self.leads("decisions", name, share)

    def says_most_accurate(self, name, rmse):
        r"""The most accurate scores come from (\w+): an RMSE of #."""
        return self.leads("RMSE", name, rmse)

    def says_shortest(self, name, items):
        r"""The shortest tests come from (\w+): # items on average."""
        return self.leads("length", name, items)

    def says_close(self, names):
        """It is not clearly ahead of (.*)."""
        return names.split(", ") == self.close

    def says_level(self, key):
        r"""The tests show no clear difference in (\w+)."""
        return not any(self.beats(a, b, key) for a in self.losses[key] for b in self.losses[key])

    def says_best(self, counts, names):
        """On (.*), the best (?:is|are) (.*): no test clearly beats (?:it|them) on any count."""
        return names.split(", ") == self.unbeaten(counts)

    def says_trade_off(self, counts):
        """On (.*), no test is best: each is clearly beaten on one count or more."""
        return not self.unbeaten(counts)

    def says_choice(self, names):
        """The best trade-offs are (.*): each other test is clearly worse than a rival on some
        count, and better on none."""
        return names.split(", ") == [
            a
            for a in self.names
            if not any(self.beats(b, a) and not self.beats(a, b) for b in self.names)
        ]

    def says_all_level(self, counts):
        """On (.*), no test is clearly better than another."""
        return self.unbeaten(counts) == self.names

    def says_cuts_differ(self):
        """The tests' cut scores differ, so their decisions are not ranked."""
        return len(self.cuts) > 1

    def says_exposure(self, low, name, high):
        r"""The ranking leaves out top exposure, which runs from # \((\w+)\) to #."""
        tops = {name: study.exposure.max() for name, study in self.studies.items()}
        lowest = tops[name] == min(tops.values())
        return lowest and shows(low, tops[name]) and shows(high, max(tops.values()))

    def says_shortfall(self, name, cap, top):
        r"""(\w+): The exposure cap of # is broken by \d+ items?: up to # of examinees see one."""
        return shows(top, self.studies[name].exposure.max()) and number(top) > number(cap)

    def says_against(self, first, name, text):
        r"""Against (\w+), (\w+) (.*)."""
        keys = [key for key, losses in self.losses.items() if {first, name} <= losses.keys()]
        clauses = re.findall(rf"(?:^|, | and )([^(]+) \({NUMBER}[^)]*\)", text)
        assert (first, len(clauses)) == (self.names[0], len(keys))
        for words, figure in clauses:
            key = next((key for key in keys if key in words), "length")
            gain = np.mean(self.losses[key][first] - self.losses[key][name])
            better = re.search("more right|lower|fewer items", words) is not None
            worse = re.search("fewer right|higher|more items", words) is not None
            assert shows(figure, gain if key == "decisions" else -gain)
            assert (better, worse) == (self.beats(name, first, key), self.beats(first, name, key))
        return True


def read_comparison(tests, **people):
    reader = ComparisonReader({name: test.simulate(**people) for name, test in tests.items()})
    return set(reader.read(oc.compare(tests, **people, fixed_form=False).findings()))


def test_a_comparisons_findings():
    # People far from the prior take long tests, for which the cap leaves no room.
    capped = {f"T{n}": oc.AdaptiveTest("urry-a", max_exposure=n / 4, stall=False) for n in (1, 4)}
    met = read_comparison(capped, examinees=300, seed=1, population="grid:-5,5,11")
    for seed in range(40):
        random = np.random.default_rng(seed)
        bank, tests = random_bank(random), {}
        cuts = [[0.0]] * 6 if seed % 3 else [[], [0.0], [1.0], [], [0.0], [0.0]]
        for n in range(random.integers(2, 7)):
            design = random_design(random) | {"cuts": cuts[n], "content": {}, "first_item": None}
            if seed % 4 == 0:
                design = {"max_items": 5, "select": design.get("select", "owen"), "cuts": cuts[n]}
            tests[f"T{n}"] = oc.AdaptiveTest(bank, **design)
        met |= read_comparison(
            tests, examinees=300, seed=seed, population=["normal", "grid"][seed % 2]
        )
    assert met == ComparisonReader.patterns().keys()
