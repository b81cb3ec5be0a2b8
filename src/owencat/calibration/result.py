"""The result of a calibration: the bank, how the fit went, and diagnostics on request."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from owencat.calibration.diagnostics import Diagnostics
from owencat.calibration.fit import Fit, GroupEstimate
from owencat.core.bank import Bank
from owencat.studies.display import for_notebook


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
        """Of the people's abilities, on the bank's scale."""
        return self.fit.mean

    @property
    def sd(self) -> float:
        """Of the people's abilities, on the bank's scale."""
        return self.fit.sd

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
        summary = self.fit.summary() | {"drifted": list(self.drifted)}
        return summary | (self.diagnostics.summary() if diagnostics else {})

    def _repr_html_(self) -> str:
        from owencat.calibration.tables import (
            ROWS_SHOWN,
            group_table,
            parameter_table,
            summary_table,
        )

        parameters = parameter_table(self.bank, self.estimated, ROWS_SHOWN)
        return for_notebook(
            [], [summary_table("Calibration", self, None), group_table(self), parameters]
        )

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return f"Calibration({self.bank!r}, log-likelihood {self.log_likelihood:.3f}, {state})"
