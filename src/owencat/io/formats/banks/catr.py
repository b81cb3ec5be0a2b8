"""The item matrices of R's catR. Its dichotomous a, b, c, d are a plain table, unless named."""

import numpy as np

from owencat.io.bank_cells import Cells, Parameters
from owencat.io.formats.banks.interface import BankFormat, BankSource

_COLUMNS = {
    "a": "alphaj|a",
    "b": "bj|lambdaj|b",
    "c": "c",
    "d": "d",
    "b#": r"betaj\d+",
    "step#": r"deltaj\d+",
    "offset#": r"c\d+",
    "tau#": r"delta\d+",
    "alpha#": r"alpha\d+",
}
_SIGNATURES = (
    ("alphaj", "betaj1"),
    ("alphaj", "bj", "c1"),
    ("deltaj1",),
    ("lambdaj", "delta1"),
    ("alpha1", "c1"),
)


def _recognises(source: BankSource) -> bool:
    if source.named and source.has("a", "b"):
        return True
    return any(source.has(*names) for names in _SIGNATURES)


def _nominal(cells: Cells) -> Parameters:
    """Category 0 has a slope and an intercept of 0, which are not written."""
    first = np.where(np.isnan(cells.numbers("alpha1")), np.nan, 0.0)[:, None]
    slopes, intercepts = (np.hstack([first, cells.numbered(role)]) for role in ("alpha", "offset"))
    return cells.with_nominal(cells.parameters(first[:, 0], first * np.nan), slopes, intercepts)


def _read(cells: Cells) -> Parameters:
    roles = cells.roles
    if "alpha1" in roles:
        return _nominal(cells)
    a = cells.numbers("a", 1.0)
    if "b1" in roles:
        return cells.parameters(a, cells.steps("b"), "graded")
    if "step1" in roles:
        return cells.parameters(a, cells.steps("step"), "gpcm")
    b = cells.numbers("b")[:, None]
    if "offset1" in roles:  # The modified graded response model.
        return cells.parameters(a, b - cells.steps("offset"), "graded")
    if "tau1" in roles:  # The rating scale model.
        return cells.parameters(a, b + cells.steps("tau"), "gpcm")
    return cells.parameters(a, b)


FORMAT = BankFormat("catr", "catR", _recognises, _COLUMNS, _read, usual_metric=1.0)
