"""EM with quasi-Newton acceleration (after Jamshidian & Jennrich 1997).

EM's step is the gradient in the metric of the complete data. Limited-memory BFGS starts from
that metric and learns the few directions in which the missing abilities make it too timid.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from owencat.calibration.marginal import Point
from owencat.core.arrays import Floats
from owencat.core.errors import InputError

_MEMORY = 30
_LONGEST_STEP = 1.5
_HALVINGS = 12
_FARTHEST = 200.0  # A parameter past this is running away.


def _direction(point: Point, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    direction, shares = point.gradient.copy(), []
    for moved, bent, overlap in reversed(history):
        shares.append(moved @ direction / overlap)
        direction -= shares[-1] * bent
    direction = point.em_step(direction)
    for moved, bent, overlap in history:
        direction += (shares.pop() - bent @ direction / overlap) * moved
    return direction


def _improve(point: Point, step: Floats, evaluate: Callable[[Floats], Point]) -> Point | None:
    for _ in range(_HALVINGS):
        try:
            if np.abs(point.free + step).max() < _FARTHEST:
                trial = evaluate(point.free + step)
                if trial.objective > point.objective + 1e-4 * (point.gradient @ step):
                    return trial
        except (InputError, np.linalg.LinAlgError):
            pass  # The step went past what an item can be.
        step = step / 3
    return None


def ascend(
    point: Point, evaluate: Callable[[Floats], Point], tolerance: float, limit: int
) -> tuple[Point, int, bool]:
    """The best point found, the iterations taken, and whether under `tolerance` is left to gain."""
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    quiet = 0
    for iteration in range(limit):
        direction = _direction(point, history)
        gain = max(point.gradient @ direction, point.gradient @ point.em_step(point.gradient)) / 2
        quiet = quiet + 1 if gain < tolerance else 0
        if quiet == 2:
            return point, iteration, True
        # One weakly determined parameter should not hold all the others back.
        step = np.clip(direction, -_LONGEST_STEP, _LONGEST_STEP)
        if point.gradient @ step < point.gradient @ direction / 10:
            step = direction * _LONGEST_STEP / np.abs(direction).max()
        better = _improve(point, step, evaluate)
        if better is None:
            if gain < 100 * tolerance or not history:
                return point, iteration, bool(gain < 100 * tolerance)
            history.clear()
            continue
        moved, bent = better.free - point.free, point.gradient - better.gradient
        if moved @ bent > 0:
            history.append((moved, bent, float(moved @ bent)))
        point = better
    return point, limit, False
