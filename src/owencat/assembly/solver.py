"""The only module that calls the solver, HiGHS.

Every call starts afresh and has no time limit, so its answer depends on the problem alone.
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
"""After this many nodes of branch and bound, the best solution so far is taken."""
_ROUNDING = 1e-6
_DIVE_STEPS = 60
_OPTIONS = {"output_flag": False, "threads": 1, "mip_heuristic_run_feasibility_jump": False}
_STATUS = highspy.HighsModelStatus
# No program here is unbounded, so both of these mean that it is infeasible.
_INFEASIBLE = (_STATUS.kInfeasible, _STATUS.kUnboundedOrInfeasible)


class UndecidedError(Exception):
    """HiGHS gave no solution, and no proof that there is none. The message says why."""


@dataclass(frozen=True)
class Program:
    """Maximise objective·x, where lower ≤ matrix·x ≤ upper and x_lower ≤ x ≤ x_upper."""

    objective: Floats
    matrix: sparse.csc_array
    lower: Floats
    upper: Floats
    x_lower: Floats
    x_upper: Floats
    integer: Flags
    """The variables that must be 0 or 1."""

    def widened_to(self, totals: Floats) -> "Program":
        """Widen the rows' bounds just enough to allow these totals."""
        return replace(
            self, lower=np.minimum(self.lower, totals), upper=np.maximum(self.upper, totals)
        )

    def elastic(self, penalties: Floats) -> "Program":
        """Let each row with a finite penalty miss its bounds, at that penalty for each unit."""
        soft = np.flatnonzero(np.isfinite(penalties))
        slack = sparse.eye_array(len(penalties), format="csc")[:, soft]
        added = np.zeros(2 * len(soft))
        return replace(
            self,
            objective=np.concatenate([self.objective, -penalties[soft], -penalties[soft]]),
            matrix=sparse.csc_array(sparse.hstack([self.matrix, slack, -slack], format="csc")),
            x_lower=np.append(self.x_lower, added),
            x_upper=np.append(self.x_upper, added + np.inf),
            integer=np.append(self.integer, added > 0),
        )


def _load(program: Program, integral: bool, **options: Any) -> Any:
    highs, matrix = highspy.Highs(), program.matrix
    # A row with no variables that is met anyway would only slow the solver, so it is dropped.
    needed = (program.lower > 0) | (program.upper < 0)
    needed[matrix.indices] = True
    for name, value in (_OPTIONS | options).items():
        highs.setOptionValue(name, value)
    row_numbers = np.cumsum(needed, dtype=np.int32) - 1
    loaded = highs.passModel(
        matrix.shape[1],
        int(needed.sum()),
        matrix.nnz,
        int(highspy.MatrixFormat.kColwise),
        int(highspy.ObjSense.kMaximize),
        0.0,  # The objective has no constant term.
        program.objective,
        program.x_lower,
        program.x_upper,
        program.lower[needed],
        program.upper[needed],
        matrix.indptr,
        row_numbers[matrix.indices],
        matrix.data,
        (program.integer & integral).astype(np.int32),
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
    """Find a solution whose free variables gain within this share of the most that they could.

    The solution of the linear relaxation is often integral already, or becomes so after a few
    roundings while staying close to its bound. Only the other cases need branch and bound.
    """
    highs, tolerance = _load(program, False, presolve="off"), 0.0
    with suppress(UndecidedError):
        x = _run(highs)
        if x is None:
            return None
        tolerance = share * float(np.clip(program.objective, 0, 1) @ (x - program.x_lower))
        rounded = _dive(highs, program, x, float(program.objective @ x) - tolerance)
        if rounded is not None:
            return rounded
    return branch_and_bound(program, tolerance)


def _dive(highs: Any, program: Program, x: Floats | None, enough: float) -> Floats | None:
    """Round one variable at a time, and backtrack if the objective falls below `enough`."""
    # Each entry is a column, the value that it is fixed at, and whether both have been tried.
    fixed: list[tuple[int, float, bool]] = []
    for _ in range(_DIVE_STEPS):
        if x is not None and program.objective @ x >= enough - _ROUNDING:
            fractional = np.flatnonzero(program.integer & (np.abs(x - np.rint(x)) > _ROUNDING))
            if not len(fractional):
                return x
            # Passages are the last columns, and fixing one of them decides the most items.
            column = int(fractional[-1])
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
