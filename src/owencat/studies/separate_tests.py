"""What a joint test of several abilities saves, beside a separate test of each."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from owencat.common.display import Number, Table, for_json, percent
from owencat.studies.ranking import Estimate, difference_cell


@dataclass(frozen=True)
class JointSaving:
    """A test that borrows, beside the same design with `borrow=False`, on the same people."""

    joint: dict[str, Estimate]
    """The joint test's figures, by a name such as items or rmse."""
    separate: dict[str, Estimate]
    """The figures of the separate tests, taken together."""
    differences: dict[str, Estimate]
    """The separate tests' figures minus the joint test's, with their paired errors."""
    fixed_length: bool
    """Whether only length ends the tests, so that the gain is in precision."""
    all_scored: bool
    """Whether the separate tests give everyone a score on every ability."""

    def _share(self, key: str) -> float:
        return self.differences[key].value / (self.separate[key].value or math.nan)

    @property
    def saved(self) -> float:
        """The share of the separate tests' items that the joint test saves."""
        return self._share("items")

    @property
    def error_reduced(self) -> float:
        """The share by which the joint test's RMSE is lower. It is NaN unless `all_scored`."""
        return self._share("rmse") if self.all_scored else math.nan

    def summary(self) -> dict[str, Any]:
        """The findings, as plain values."""
        found = {"saved": self.saved, "error_reduced": self.error_reduced}
        for key in ("items", "rmse"):
            found[f"joint_{key}"] = self.joint[key].value
            found[f"separate_{key}"] = self.separate[key].value
            found[f"{key}_difference_error"] = self.differences[key].error
        return for_json(found)

    def __str__(self) -> str:
        joint, separate = (Number(own["rmse"].value) for own in (self.joint, self.separate))
        error = f"The joint test's RMSE is {joint}, against {separate} for separate tests"
        if not self.all_scored:
            error = (
                "Separate tests leave some abilities without a score, which the joint test gives"
            )
        if self.fixed_length and self.all_scored:
            change = "lower" if self.error_reduced >= 0 else "higher"
            return f"{error} of the same total length: {percent(abs(self.error_reduced))} {change}."
        if self.fixed_length:
            return f"{error}."
        return (
            f"The joint test takes {self.joint['items'].value:.1f} items on average, against "
            f"{self.separate['items'].value:.1f} for separate tests with the same targets, and so "
            f"saves {percent(self.saved) if self.saved > 0 else 'none'} of them. {error}."
        )


def savings_table(savings: Mapping[str, JointSaving]) -> Table:
    """A row for each test that borrows."""
    rows = []
    for name, saving in savings.items():
        row: list[str | Number | None] = [name]
        for key, form in (("items", ".2f"), ("rmse", ".3f")):
            row.append(Number(saving.joint[key].value, form))
            if key == "items" or saving.all_scored:
                row.append(Number(saving.separate[key].value, form))
                row.append(difference_cell(key, saving.differences[key]))
            else:
                row += [None, None]
        rows.append(row)
    return Table(
        "Beside separate tests",
        ["Test", "Items", "If separate", "Items saved", "RMSE", "If separate", "RMSE saved"],
        rows,
        "Separate tests are the same design without borrowing, given to the same people.",
    )
