"""The result of a calibration: the bank, how the fit went, and diagnostics on request."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from owencat.calibration.fit import Fit, GroupEstimate
from owencat.calibration.tables import ROWS_SHOWN, parameter_table
from owencat.cat.bank import Bank
from owencat.cat.words import in_words
from owencat.common.arrays import Floats
from owencat.common.display import Number, Table, figure, for_notebook
from owencat.common.errors import some
from owencat.diagnostics.checks import Diagnostics
from owencat.diagnostics.dimensionality import ItemGroups


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """What `owencat.calibrate` returns."""

    bank: Bank
    """Standard errors are its attributes a_se, b_se and so on."""
    fit: Fit
    estimated: tuple[str, ...]
    """The items whose parameters come from these responses."""
    drifted: tuple[str, ...]
    """The anchors that were not held fixed, because they have drifted."""
    _diagnose: Callable[[], Diagnostics]
    several_abilities: ItemGroups | None = None
    """If one ability was fitted but the answers plainly hold more: the `groups` of items that go
    together, and the `correlation` of two of them. As text, it is the warning."""

    @property
    def log_likelihood(self) -> float:
        """The marginal log-likelihood, without the item priors."""
        return self.fit.log_likelihood

    @property
    def converged(self) -> bool:
        """Whether the estimates can be trusted to be at the maximum."""
        return self.fit.converged

    @property
    def mean(self) -> float:
        """Of the people's abilities, on the bank's scale. With several, it is an array."""
        return self.fit.mean

    @property
    def sd(self) -> float:
        """Of the people's abilities, on the bank's scale. With several, it is an array."""
        return self.fit.sd

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of the abilities, if there are several."""
        return self.bank.dimensions

    @property
    def correlations(self) -> Floats:
        """Abilities × abilities, as the bank states them."""
        return self.bank.correlations

    @property
    def reverse_worded(self) -> tuple[str, ...]:
        """The estimated items whose slopes are negative, and which tests will use so."""
        meant = self.bank.reverse_worded
        return tuple(name for name in self.estimated if meant[self.bank.positions[name]])

    @property
    def groups(self) -> list[GroupEstimate]:
        """Each group's mean and SD, the reference first. It is empty for one population."""
        return self.fit.groups

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Item fit, keys, local dependence, DIF and reliability."""
        return self._diagnose()

    def summary(self, diagnostics: bool = True) -> dict[str, Any]:
        """The figures that `--json` prints."""
        several = self.several_abilities
        summary = self.fit.summary() | {
            "drifted": list(self.drifted),
            "reverse_worded": list(self.reverse_worded),
            "several_abilities": several and {"warning": str(several), **vars(several)},
        }
        return summary | (self.diagnostics.summary() if diagnostics else {})

    def _repr_html_(self) -> str:
        parameters = parameter_table(self.bank, self.estimated, ROWS_SHOWN)
        return for_notebook(
            [str(self.several_abilities)] if self.several_abilities else [],
            [
                summary_table("Calibration", self, None),
                group_table(self),
                correlation_table(self),
                parameters,
            ],
        )

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return f"Calibration({self.bank!r}, log-likelihood {self.log_likelihood:.3f}, {state})"


def _model(result: Calibration) -> str:
    names = dict.fromkeys(result.fit.models[item] for item in result.estimated)
    models = ", ".join(names) or "anchors only"
    return f"{models} (item priors: {result.fit.options.item_priors})"


def group_table(result: Calibration) -> Table:
    """The populations that the people were taken to come from. It has no rows if there is one."""
    if result.dimensions:
        figures = [
            (group.group, round(group.people), *own)
            for group in result.groups
            for own in zip(result.dimensions, group.mean.tolist(), group.sd.tolist(), strict=True)  # type: ignore[union-attr]
        ]
        return Table("The groups", ["Group", "People", "Ability", "Mean", "SD"], figures)
    header = ["Group", "People", "Mean", "SD"]
    header += ["r with the start"] * any(group.start_r is not None for group in result.groups)
    rows = [(name, round(people), *rest)[: len(header)] for name, people, *rest in result.groups]
    return Table("The groups", header, rows)


def correlation_table(result: Calibration) -> Table:
    """Each of several abilities: its items, its population and its correlations."""
    bank, errors = result.bank, result.fit.correlation_errors
    if not bank.dimensions:
        return Table("", None, [])
    items = np.count_nonzero(bank.slopes, axis=0).tolist()
    rows = [
        [
            name,
            items[row],
            *np.array([result.mean, result.sd])[:, row].tolist(),
            *(
                Number(r, ".2f", None if errors is None else errors[row, column])
                if column < row
                else ""
                for column, r in enumerate(bank.correlations[row, :-1])
            ),
        ]
        for row, name in enumerate(bank.dimensions)
    ]
    header = ["Ability", "Items", "Mean", "SD", *(f"r with {n}" for n in bank.dimensions[:-1])]
    return Table("The abilities and their correlations", header, rows, digits=2)


def summary_table(title: str, result: Calibration, diagnostics: Diagnostics | None) -> Table:
    """How the fit went."""
    summary, bank = result.fit.summary(), result.bank
    state = "yes" if result.converged else "NO"
    size = figure(summary["sample_size"], 0)
    sample = {} if size == figure(summary["examinees"], 0) else {"Effective sample": size}
    facts = {
        "Examinees": figure(summary["examinees"], 0),
        **sample,
        "Items": ", ".join(
            f"{count:,} {in_words('model', model)}" for model, count in bank.model_counts.items()
        ),
        "Model": _model(result),
        "Metric": f"D = {bank.metric:g}",
        "Log-likelihood": figure(result.log_likelihood),
        "AIC, BIC": f"{figure(summary['aic'], 1)}, {figure(summary['bic'], 1)}",
        "Converged": f"{state}, after {summary['iterations']:,} iterations",
    }
    if not bank.dimensions:
        facts["Theta"] = f"mean {figure(result.mean)}, SD {figure(result.sd)}"
    if result.reverse_worded:
        facts["Reverse-worded"] = some(result.reverse_worded, 30)
    if diagnostics and not bank.dimensions:
        facts["Reliability"] = figure(diagnostics.reliability)
        facts["Alpha"] = figure(diagnostics.alpha)
    return Table(title, None, list(facts.items()))
