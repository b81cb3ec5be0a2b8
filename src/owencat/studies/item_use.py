"""Running totals of the items that a study gave: exposure, overlap and content."""

import math
from typing import Any

import numpy as np

from owencat.cat.chooser import Target
from owencat.cat.engine import Scorer
from owencat.cat.results import Rows
from owencat.common.arrays import Floats
from owencat.common.display import whole_if_so
from owencat.studies.tasks import Done

_UNSEEN_EXCESS = 0.0005  # Less than this over a cap does not show in a percentage.


class ItemUse:
    """The kernels count rows. Rows with weights are counted here instead, from their steps."""

    def __init__(self, engine: Scorer) -> None:
        self._engine = engine
        self._people = 0.0
        self._scored = 0.0
        self._given = np.zeros(len(engine.bank))
        self._achieved = np.tile([math.inf, -math.inf, 0.0], (len(engine.targets), 1))
        self._counted: list[Done] = []
        self._are_frequencies = True
        self._steps_by_squared_weight = 0.0

    def count(self, done: Done) -> None:
        """Hold what the kernels counted, until the same people's rows are added."""
        self._counted.append(done)

    def add(self, rows: Rows) -> None:
        """Add the people who were last counted."""
        weights, lengths = rows.weights, rows.outcomes["items"]
        self._people += len(rows) if weights is None else float(weights.sum())
        self._scored += float(lengths.sum() if weights is None else lengths @ weights)
        if weights is None:
            for done in self._counted:
                self._given[done.items] += done.given
                self._add_content(*done.achieved.T)
        elif rows.path is not None:  # Scoring takes no steps.
            self._add_weighted(rows.path, rows.outcomes["steps"], weights)
        self._counted.clear()

    def _add_weighted(self, path: np.ndarray, steps: np.ndarray, weights: Floats) -> None:
        np.add.at(self._given, path["item"], np.repeat(weights, steps))
        self._are_frequencies &= not (weights % 1).any()
        self._steps_by_squared_weight += float(steps @ weights**2)
        if self._engine.targets and weights.any():
            content = self._content_of_each(path, steps)
            present = content[weights > 0]
            self._add_content(present.min(axis=0), present.max(axis=0), weights @ content)

    def _content_of_each(self, path: np.ndarray, steps: np.ndarray) -> Floats:
        """People × targets. The kernels' levels come first, and then a chooser's own targets."""
        engine, roles = self._engine, self._engine.roles.columns
        scored = (path["response"] >= 0) & ~roles["pretest"][path["item"]]
        people, items = np.repeat(np.arange(len(steps)), steps)[scored], path["item"][scored]
        levels = len(engine.targets) - len(engine.chooser.targets if engine.chooser else ())
        content = np.zeros((len(steps), len(engine.targets)))
        if levels:
            np.add.at(content, (people, roles["level"][items]), 1)
        if engine.chooser:
            tests = np.split(items, np.searchsorted(people, np.arange(1, len(steps))))
            content[:, levels:] = [engine.chooser.achieved(test) for test in tests]
        return content

    def _add_content(self, least: Floats, most: Floats, total: Floats) -> None:
        achieved = self._achieved
        np.minimum(achieved[:, 0], least, out=achieved[:, 0])
        np.maximum(achieved[:, 1], most, out=achieved[:, 1])
        achieved[:, 2] += total

    @property
    def exposure(self) -> Floats:
        """The share of people who saw each item."""
        return self._given / (self._people or 1)

    def _overlap(self) -> float | None:
        """Among pairs of different people. A frequency is so many people; another weight, one."""
        steps = float(self._given.sum())
        with_themselves = steps if self._are_frequencies else self._steps_by_squared_weight
        pairs = self._people * steps - with_themselves
        shared = max(float(self._given @ self._given) - with_themselves, 0)
        return shared / pairs if pairs > 1e-9 * with_themselves else None

    def summary(self) -> dict[str, Any]:
        """The figures, fit for JSON."""
        engine = self._engine
        exposure = self.exposure * ~engine.roles.columns["pretest"]
        use: dict[str, Any] = {
            "max_exposure": float(exposure.max()),
            "unused_items": int((self._given == 0).sum()),
            "overlap": self._overlap(),
        }
        if engine.design.capped and (cap := engine.design.max_exposure):
            if (first := engine.design.first_item) is not None:
                exposure[engine.bank.index_of(first)] = 0
            over = int((exposure > cap + _UNSEEN_EXCESS).sum())
            use["cap"] = {"limit": cap, "highest": float(exposure.max()), "items_over": over}
        if engine.targets and self._people:
            use["content"] = list(map(self._content, engine.targets, self._achieved.tolist()))
        return use

    def _content(self, target: Target, achieved: list[float]) -> dict[str, Any]:
        """A target and what the tests had. Only a share is answered with a share."""
        asked, (least, most, total) = target.quota.model_dump(exclude_defaults=True), achieved
        share = {"share": total / (self._scored or 1)} if "share" in asked else {}
        counts = {"min": whole_if_so(least), "mean": total / self._people, "max": whole_if_so(most)}
        return {"name": target.name, "target": asked, "achieved": share | counts}
