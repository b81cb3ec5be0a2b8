"""Running totals of the items that a study gave: exposure, overlap and content."""

import math
from typing import Any

import numpy as np

from owencat.cat.chooser import Target
from owencat.cat.engine import Scorer
from owencat.cat.results import Rows
from owencat.common.arrays import Floats, are_frequencies, person_of_each
from owencat.common.display import int_if_whole
from owencat.studies.tasks import TaskResult

# An excess over the cap that is smaller than this does not show in a percentage.
_INVISIBLE_EXCESS = 0.0005


class ItemUse:
    """How often each item was given, and what content the tests had.

    The kernels count every person once. People with weights are counted here instead, from the
    steps of their tests.
    """

    def __init__(self, engine: Scorer) -> None:
        self._engine = engine
        self._people = 0.0
        self._total_length = 0.0
        self._given = np.zeros(len(engine.bank))
        self._achieved = np.tile([math.inf, -math.inf, 0.0], (len(engine.targets), 1))
        self._counted: list[TaskResult] = []
        self._are_frequencies = True
        self._steps_by_squared_weight = 0.0

    def count(self, result: TaskResult) -> None:
        """Keep the kernels' counts until `add` shows whether these people have weights."""
        self._counted.append(result)

    def add(self, rows: Rows) -> None:
        """Add the people whose counts were passed to `count` since the last call."""
        weights, lengths = rows.weights, rows.outcomes["items"]
        self._people += len(rows) if weights is None else float(weights.sum())
        self._total_length += float(lengths.sum() if weights is None else lengths @ weights)
        if weights is None:
            for result in self._counted:
                self._given[result.items] += result.given
                self._add_content(*result.achieved.T)
        elif rows.path is not None:  # A study that only scores has no steps to count.
            self._add_weighted(rows.path, rows.outcomes["steps"], weights)
        self._counted.clear()

    def _add_weighted(self, path: np.ndarray, steps: np.ndarray, weights: Floats) -> None:
        np.add.at(self._given, path["item"], np.repeat(weights, steps))
        self._are_frequencies &= are_frequencies(weights)
        self._steps_by_squared_weight += float(steps @ weights**2)
        if self._engine.targets and weights.any():
            content = self._content_of_each(path, steps)
            present = content[weights > 0]
            self._add_content(present.min(axis=0), present.max(axis=0), weights @ content)

    def _content_of_each(self, path: np.ndarray, steps: np.ndarray) -> Floats:
        """Count each person's items for each target. A chooser's own targets come last."""
        engine, roles = self._engine, self._engine.roles.columns
        scored = (path["response"] >= 0) & ~roles["pretest"][path["item"]]
        people, items = person_of_each(steps)[scored], path["item"][scored]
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
        """The mean share of items that the tests of two different people have in common.

        A row with a frequency stands for that many people. One with a sampling weight is still a
        single person, and so is never paired with itself.
        """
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
            over = int((exposure > cap + _INVISIBLE_EXCESS).sum())
            use["cap"] = {"limit": cap, "highest": float(exposure.max()), "items_over": over}
        if engine.targets and self._people:
            use["content"] = list(map(self._content, engine.targets, self._achieved.tolist()))
        return use

    def _content(self, target: Target, achieved: list[float]) -> dict[str, Any]:
        """Report a target and what was achieved. A share is given only if one was asked for."""
        asked, (least, most, total) = target.quota.model_dump(exclude_defaults=True), achieved
        share = {"share": total / (self._total_length or 1)} if "share" in asked else {}
        mean = total / self._people
        counts = {"min": int_if_whole(least), "mean": mean, "max": int_if_whole(most)}
        return {"name": target.name, "target": asked, "achieved": share | counts}
