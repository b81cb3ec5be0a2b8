"""A study's running totals. They take the same room for any number of people."""

import math
from typing import Any

import numpy as np

from owencat.cat.engine import Scorer
from owencat.cat.results import FLAGS, STOPS, Rows, covered, decision_names
from owencat.common.arrays import Floats
from owencat.common.display import whole_if_so
from owencat.studies.item_use import ItemUse
from owencat.studies.tasks import Done


def _number(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None


class Tally:
    """Add each run of people in order, then ask for the summary."""

    def __init__(self, engine: Scorer) -> None:
        self.engine = engine
        self.people = 0
        self.evaluations = 0
        self.item_use = ItemUse(engine)
        self._shortest, self._longest, self._weighted_items = math.inf, 0, 0.0
        self._stops, self._flags = np.zeros(len(STOPS)), np.zeros(len(FLAGS))
        self._decisions = np.zeros(len(engine.design.cuts) + 1)
        self._simulated = False
        self._origin: float | None = None  # Sums are taken about this, to keep their precision.
        self._sums: dict[str, float] = {}

    def count(self, done: Done) -> None:
        """Add what the kernels counted."""
        self.item_use.count(done)
        self.evaluations += done.evaluations

    def add(self, rows: Rows) -> None:
        """Add people's results."""
        outcomes, weights, truth = rows.outcomes, rows.weights, rows.abilities
        lengths = np.ascontiguousarray(outcomes["items"])
        self.people += len(rows)
        self.item_use.add(rows)
        if len(present := lengths if weights is None else lengths[weights > 0]):
            self._shortest = min(self._shortest, int(present.min()))
            self._longest = max(self._longest, int(present.max()))
        self._weighted_items += float(lengths.sum() if weights is None else lengths @ weights)
        self._stops += np.bincount(outcomes["stop"], weights, len(STOPS))
        self._flags += np.bincount(outcomes["flag"], weights, len(FLAGS))
        self._simulated = truth is not None
        if not lengths.all():
            scored = lengths > 0
            outcomes = outcomes[scored]
            weights = None if weights is None else weights[scored]
            truth = None if truth is None else truth[scored]
        if len(outcomes):
            self._add_scores(outcomes, weights, truth)

    def _add_scores(
        self, outcomes: np.ndarray, weights: Floats | None, truth: Floats | None
    ) -> None:
        if self._origin is None:
            self._origin = float(outcomes["theta"][0])
        theta, se = outcomes["theta"] - self._origin, outcomes["se"]
        terms = {"n": np.ones(len(theta)), "theta": theta, "theta²": theta * theta, "se": se}
        if target := self.engine.design.target_se:
            terms["precise"] = se <= target
        cuts = self.engine.design.cuts
        if cuts:
            self._decisions += np.bincount(outcomes["decision"], weights, len(cuts) + 1)
        if truth is not None:
            if cuts:
                terms["right"] = np.searchsorted(cuts, truth, side="right") == outcomes["decision"]
            terms["covered"] = covered(outcomes, truth)
            error, truth = outcomes["theta"] - truth, truth - self._origin
            terms |= {"true": truth, "true²": truth * truth, "product": truth * theta}
            terms |= {"error": error, "error²": error * error}
        for name, values in terms.items():
            added = values.sum() if weights is None else (values * weights).sum()
            self._sums[name] = self._sums.get(name, 0.0) + float(added)

    def _mean(self, name: str) -> float:
        return self._sums[name] / self._sums["n"] if self._sums.get("n") else math.nan

    def _sd(self, name: str) -> float:
        variance = self._mean(f"{name}²") - self._mean(name) ** 2
        return 0.0 if variance < 1e-12 * self._mean(f"{name}²") else math.sqrt(variance)

    def summary(self, tailored: bool) -> dict[str, Any]:
        """The figures, fit for JSON. One that the study cannot give is None."""
        summary: dict[str, Any] = {"examinees": self.people}
        total_weight = float(self._stops.sum())
        if total_weight != self.people:
            summary["weighted_examinees"] = total_weight
        if self._simulated:
            covariance = self._mean("product") - self._mean("true") * self._mean("theta")
            summary |= {
                "validity": _number(
                    covariance / (self._sd("true") * self._sd("theta") or math.nan)
                ),
                "rmse": _number(math.sqrt(self._mean("error²"))),
                "bias": _number(self._mean("error")),
                "coverage": _number(self._mean("covered")),
            }
        summary |= {
            "mean_theta": _number(self._mean("theta") + (self._origin or 0.0)),
            "sd_theta": _number(self._sd("theta")),
            "mean_se": _number(self._mean("se")),
            "length": {
                "min": min(self._shortest, self._longest),
                "mean": _number(self._weighted_items / (total_weight or math.nan)),
                "max": self._longest,
            },
            "flags": _counts(FLAGS, self._flags),
        }
        if self.engine.design.cuts:
            summary["decisions"] = _counts(decision_names(self.engine.design), self._decisions)
            if self._simulated:
                summary["classification_accuracy"] = _number(self._mean("right"))
        if not tailored:
            return summary
        summary["stops"] = _counts(STOPS, self._stops)
        if target := self.engine.design.target_se:
            # The stops do not tell this, since a test that meets two rules is counted under one.
            reached = self._sums.get("precise", 0.0) / (total_weight or math.nan)
            summary["target_se"] = {"target": target, "reached": _number(reached)}
        return summary | self.item_use.summary()


def _counts(names: Any, counts: Floats) -> dict[str, float]:
    return {
        name: whole_if_so(n) for name, n in zip(names, counts.tolist(), strict=True) if name and n
    }
