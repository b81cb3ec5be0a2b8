"""A study's running totals, in memory that does not grow with the number of people."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from owencat.cat.abilities import COMPOSITE, Value, place_of
from owencat.cat.engine import Scorer
from owencat.cat.joint.plan import targets_of
from owencat.cat.records import FLAGS
from owencat.cat.results import Rows, covered, decision_names
from owencat.cat.stopping import REASONS
from owencat.common.arrays import Floats, Integers
from owencat.common.display import for_json, int_if_whole
from owencat.common.errors import InputError
from owencat.studies.item_use import ItemUse
from owencat.studies.tasks import TaskResult


def true_levels(cuts: Sequence[float], abilities: Floats) -> Integers:
    """The right decision for each true ability: the number of cuts that it reaches."""
    return np.searchsorted(cuts, abilities, side="right")


def per_person(
    outcomes: np.ndarray, truth: Floats | None, cuts: Sequence[float]
) -> dict[str, np.ndarray]:
    """The values whose means are a study's statistics. `rmse` is the root of its values' mean."""
    values = {"items": outcomes["items"], "se": outcomes["se"]}
    if truth is not None:
        error = outcomes["theta"] - truth
        values |= {"rmse": error * error, "bias": error, "coverage": covered(outcomes, truth)}
        if cuts:
            values["accuracy"] = true_levels(cuts, truth) == outcomes["decision"]
    return values


def pick_measure(measures: Mapping[str, Value], name: str | None) -> Value:
    """The entry of the ability or composite that a user has named."""
    if not measures:
        raise InputError("dimension is for several abilities, but this result is of one")
    names = list(measures)
    if name is None:
        raise InputError(f"this is for one ability at a time; give dimension={names[0]!r}, say")
    return measures[names[place_of("dimension", name, names)]]


class Tally:
    """Takes a study's people in order, a batch at a time, and then gives their summary.

    With several abilities, each of them and any composite has a tally of its own in `measures`.
    """

    def __init__(
        self, engine: Scorer, whole: "Tally | None" = None, name: str = "", target: float = 0.0
    ) -> None:
        design, bank = engine.design, engine.bank
        self.engine = engine
        self.name = name
        """The ability or composite that this tally is of. That of a whole study has no name."""
        self.people = 0
        self.evaluations = 0
        self.item_use: ItemUse = whole.item_use if whole else ItemUse(engine)
        self.measures: dict[str, Tally] = {}
        self._is_whole, self._target = whole is None, target if whole else design.target_se
        self._shortest, self._longest, self._total_length = math.inf, 0, 0.0
        self._stops, self._flags = np.zeros(len(REASONS)), np.zeros(len(FLAGS))
        self._decisions = np.zeros(len(design.cuts) + 1)
        self._routes: Counter[str | None] = Counter()
        self._simulated = False
        # Sums of abilities are taken about this origin, so that they keep their precision.
        self._origin: float | None = None
        self._sums: dict[str, float] = {}
        if bank.dimensions and whole is None:
            targets = dict(zip(bank.dimensions, targets_of(bank, design).tolist(), strict=True))
            targets |= {COMPOSITE: design.composite_se or 0.0} if design.composite else {}
            self.measures = {name: Tally(engine, self, name, se) for name, se in targets.items()}

    def count(self, result: TaskResult) -> None:
        """Add what the kernels counted."""
        self.item_use.count(result)
        self.evaluations += result.evaluations

    def add(self, rows: Rows) -> None:
        """Add people's results."""
        outcomes, weights, truth = rows.outcomes, rows.weights, rows.abilities
        chances = rows.probabilities
        lengths = np.ascontiguousarray(outcomes["items"])
        self.people += len(rows)
        self._total_length += float(lengths.sum() if weights is None else lengths @ weights)
        if self._is_whole:
            self.item_use.add(rows)
        if len(present := lengths if weights is None else lengths[weights > 0]):
            self._shortest = min(self._shortest, int(present.min()))
            self._longest = max(self._longest, int(present.max()))
        self._stops += np.bincount(outcomes["stop"], weights, len(REASONS))
        self._flags += np.bincount(outcomes["flag"], weights, len(FLAGS))
        self._simulated = truth is not None
        if self.engine.design.stages:
            names, places = rows.routes()
            self._routes.update(
                dict(zip(names, np.bincount(places, weights).tolist(), strict=True))
            )
        for name, own in rows.measures().items():
            self.measures[name].add(own)
        if self.measures:
            return
        if not lengths.all():
            scored = ~np.isnan(outcomes["theta"])
            outcomes = outcomes[scored]
            weights = None if weights is None else weights[scored]
            truth = None if truth is None else truth[scored]
            chances = None if chances is None else chances[scored]
        if len(outcomes):
            self._add_scores(outcomes, weights, truth, chances)

    def _add_scores(
        self,
        outcomes: np.ndarray,
        weights: Floats | None,
        truth: Floats | None,
        chances: Floats | None,
    ) -> None:
        if self._origin is None:
            self._origin = float(outcomes["theta"][0])
        theta = outcomes["theta"] - self._origin
        cuts = () if chances is None else self.engine.design.cuts
        terms = per_person(outcomes, truth, cuts)
        terms |= {"n": np.ones(len(theta)), "theta": theta, "theta²": theta * theta}
        if self._target:
            terms["precise"] = outcomes["se"] <= self._target
        if chances is not None:
            terms["sure"] = chances[np.arange(len(chances)), outcomes["decision"]]
            terms["consistent"] = np.einsum("pl,pl->p", chances, chances)
            self._decisions += np.bincount(outcomes["decision"], weights, len(cuts) + 1)
        if truth is not None:
            truth = truth - self._origin
            terms |= {"true": truth, "true²": truth * truth, "product": truth * theta}
        for name, values in terms.items():
            added = values.sum() if weights is None else (values * weights).sum()
            self._sums[name] = self._sums.get(name, 0.0) + float(added)

    def _mean(self, name: str) -> float:
        return self._sums[name] / self._sums["n"] if self._sums.get("n") else math.nan

    def _sd(self, name: str) -> float:
        variance = self._mean(f"{name}²") - self._mean(name) ** 2
        return 0.0 if variance < 1e-12 * self._mean(f"{name}²") else math.sqrt(variance)

    def _accuracy(self) -> dict[str, float]:
        """How near the scores came to the true abilities, in a simulation."""
        if not self._simulated:
            return {}
        covariance = self._mean("product") - self._mean("true") * self._mean("theta")
        return {
            "validity": covariance / (self._sd("true") * self._sd("theta") or math.nan),
            "rmse": math.sqrt(self._mean("rmse")),
            "bias": self._mean("bias"),
            "coverage": self._mean("coverage"),
        }

    def _score_figures(self) -> dict[str, float]:
        """With several abilities, each figure is the average of theirs."""
        if self.measures:
            each = [self.measures[name]._score_figures() for name in self.engine.bank.dimensions]
            return {name: sum(own[name] for own in each) / len(each) for name in each[0]}
        return self._accuracy() | {
            "mean_theta": self._mean("theta") + (self._origin or 0.0),
            "sd_theta": self._sd("theta"),
            "mean_se": self._mean("se"),
        }

    def _decision_figures(self) -> dict[str, Any]:
        decided = self.measures.get(COMPOSITE, self)
        if not (self.engine.design.cuts and (self._is_whole or self._decisions.any())):
            return {}
        names = decision_names(self.engine.design)
        return {
            "decisions": _counts(names, decided._decisions),
            "classification_accuracy": decided._mean("accuracy" if self._simulated else "sure"),
            "estimated_accuracy": decided._mean("sure"),
            "classification_consistency": decided._mean("consistent"),
        }

    def summary(self, tailored: bool) -> dict[str, Any]:
        """The figures as plain values, with None for any that cannot be computed.

        `tailored` adds the stops and item use, which a study that only scores does not have.
        """
        summary: dict[str, Any] = {"examinees": self.people}
        total_weight = float(self._stops.sum())
        if total_weight != self.people:
            summary["weighted_examinees"] = total_weight
        length = {
            "min": min(self._shortest, self._longest),
            "mean": self._total_length / (total_weight or math.nan),
            "max": self._longest,
        }
        summary |= self._score_figures()
        summary |= {"length": for_json(length), "flags": _counts(FLAGS, self._flags)}
        summary = for_json(summary | self._decision_figures())
        if self.measures:
            summary["dimensions"] = list(self.engine.bank.dimensions)
            summary["by_dimension"] = {
                name: own.summary(tailored) for name, own in self.measures.items()
            }
        if not tailored:
            return summary
        if self._is_whole:
            summary["stops"] = _counts(REASONS, self._stops)
        if routes := self._routes.most_common():
            names, counts = zip(*routes, strict=True)
            summary["routes"] = _counts(names, np.array(counts, dtype=np.float64))
        if self._target and not self.measures:
            # The stops cannot give this share, because a test that meets two stopping rules is
            # counted under only one.
            reached = self._sums.get("precise", 0.0) / (total_weight or math.nan)
            summary["target_se"] = for_json({"target": self._target, "reached": reached})
        return summary | (self.item_use.summary() if self._is_whole else {})


def _counts(names: Any, counts: Floats) -> dict[str, float]:
    return {
        name: int_if_whole(n) for name, n in zip(names, counts.tolist(), strict=True) if name and n
    }
