"""The one boundary to HiGHS.

Every call starts afresh and no limit is a time, so an answer depends on its problem alone.
None means that HiGHS has shown that there is no solution. Any other failure is an `UndecidedError`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from owencat.common.arrays import Flags, Floats

MOST_NODES = 2000
"""Past this, the best solution found so far is taken."""
_WHOLE = 1e-6
_DIVE_STEPS = 60
_OPTIONS = {"output_flag": False, "threads": 1, "mip_heuristic_run_feasibility_jump": False}
_STATUS = highspy.HighsModelStatus
# No program here is unbounded.
_INFEASIBLE = (_STATUS.kInfeasible, _STATUS.kUnboundedOrInfeasible)


class UndecidedError(Exception):
    """HiGHS gave no solution, and no proof that there is none. The message says why."""


@dataclass(frozen=True)
class Program:
    """Maximise worth·x, where lower ≤ matrix·x ≤ upper and least ≤ x ≤ most."""

    worth: Floats
    matrix: sparse.csc_array
    lower: Floats
    upper: Floats
    least: Floats
    most: Floats
    whole: Flags
    """The variables that must be 0 or 1."""

    def admitting(self, totals: Floats) -> "Program":
        """The same, with its rows' bounds widened to take in these totals."""
        return replace(
            self, lower=np.minimum(self.lower, totals), upper=np.maximum(self.upper, totals)
        )

    def elastic(self, prices: Floats) -> "Program":
        """The same, but a row of finite price may miss its bounds, at that price a unit."""
        soft = np.flatnonzero(np.isfinite(prices))
        slack = sparse.eye_array(len(prices), format="csc")[:, soft]
        added = np.zeros(2 * len(soft))
        return replace(
            self,
            worth=np.concatenate([self.worth, -prices[soft], -prices[soft]]),
            matrix=sparse.csc_array(sparse.hstack([self.matrix, slack, -slack], format="csc")),
            least=np.append(self.least, added),
            most=np.append(self.most, added + np.inf),
            whole=np.append(self.whole, added > 0),
        )


def _load(program: Program, integral: bool, **options: Any) -> Any:
    highs, matrix = highspy.Highs(), program.matrix
    # Rows about nothing but absent variables would only slow the solver.
    live = (program.lower > 0) | (program.upper < 0)
    live[matrix.indices] = True
    for name, value in (_OPTIONS | options).items():
        highs.setOptionValue(name, value)
    loaded = highs.passModel(
        *(matrix.shape[1], int(live.sum()), matrix.nnz),
        *(int(highspy.MatrixFormat.kColwise), int(highspy.ObjSense.kMaximize), 0.0),
        *(program.worth, program.least, program.most, program.lower[live], program.upper[live]),
        *(matrix.indptr, (np.cumsum(live, dtype=np.int32) - 1)[matrix.indices], matrix.data),
        (program.whole & integral).astype(np.int32),
    )
    if loaded == highspy.HighsStatus.kError:
        raise UndecidedError("HiGHS could not load the constraints")
    return highs


def _run(highs: Any, must_be_best: bool = True) -> Floats | None:
    if highs.run() == highspy.HighsStatus.kError:
        # HiGHS refuses our thread count if other code in this process has used it with another.
        highs.setOptionValue("threads", 0)
        highs.run()
    status = highs.getModelStatus()
    if status in _INFEASIBLE:
        return None
    if status == _STATUS.kModelEmpty:  # With no variables, `_load` keeps only rows that fail.
        return None if highs.getNumRow() else np.zeros(0)
    feasible = int(highspy.kSolutionStatusFeasible)
    if status == _STATUS.kOptimal or (
        not must_be_best and highs.getInfo().primal_solution_status == feasible
    ):
        return np.array(highs.getSolution().col_value)
    if status == _STATUS.kSolutionLimit:
        raise UndecidedError(f"HiGHS reached its limit of {MOST_NODES:,} nodes")
    raise UndecidedError(f"HiGHS ended with the status {highs.modelStatusToString(status)!r}")


def relaxation(program: Program) -> Floats | None:
    """The best solution if fractions are allowed, or None if there is none."""
    return _run(_load(program, False))


def branch_and_bound(program: Program, tolerance: float = 0.0) -> Floats | None:
    """A solution within `tolerance` of the best, or None if there is none."""
    limits = {"mip_abs_gap": max(tolerance, 1e-6), "mip_rel_gap": 0.0, "mip_max_nodes": MOST_NODES}
    return _run(_load(program, True, **limits), must_be_best=False)


def solve(program: Program, share: float) -> Floats | None:
    """A solution that falls short of the best by at most this share of what its choices gain.

    The relaxation is often whole already, or a few roundings from a solution that its bound
    shows to be good enough. Only the other cases pay for branch and bound.
    """
    highs, tolerance = _load(program, False, presolve="off"), 0.0
    with suppress(UndecidedError):
        x = _run(highs)
        if x is None:
            return None
        tolerance = share * float(np.clip(program.worth, 0, 1) @ (x - program.least))
        rounded = _dive(highs, program, x, float(program.worth @ x) - tolerance)
        if rounded is not None:
            return rounded
    return branch_and_bound(program, tolerance)


def _dive(highs: Any, program: Program, x: Floats | None, enough: float) -> Floats | None:
    """Round one variable at a time, going back on a choice that costs too much."""
    fixed: list[tuple[int, float, bool]] = []
    for _ in range(_DIVE_STEPS):
        if x is not None and program.worth @ x >= enough - _WHOLE:
            split = np.flatnonzero(program.whole & (np.abs(x - np.rint(x)) > _WHOLE))
            if not len(split):
                return x
            # Passages come last and settle the most.
            column = int(split[-1])
            fixed.append((column, float(np.rint(x[column])), False))
        else:
            while fixed and fixed[-1][2]:
                highs.changeColBounds(fixed.pop()[0], 0.0, 1.0)
            if not fixed:
                return None
            fixed[-1] = (fixed[-1][0], 1 - fixed[-1][1], True)
        column, value, _ = fixed[-1]
        highs.changeColBounds(column, value, value)
        x = _run(highs)
    return None
