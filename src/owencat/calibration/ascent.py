"""EM with Anderson's acceleration.

EM's step is the gradient in the metric of the complete data. It is too timid in a few directions,
such as the scale's origin and unit, and the last few steps show which and by how much.
"""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from owencat.calibration.joint.marginal import JointPoint
from owencat.calibration.marginal import Point as SinglePoint
from owencat.common.arrays import Floats
from owencat.common.errors import InputError

Point = TypeVar("Point", SinglePoint, JointPoint)

_MEMORY = 12
_FARTHEST = 200.0  # A parameter past this is running away.


def _em_step(point: Point) -> Floats:
    """Shortened item by item, so that one weakly determined item does not hold the others back."""
    reach = np.append(1 + np.abs(point.free) / 4, np.inf)
    step = np.append(point.em_step(point.gradient), 0.0)
    for part in point.problem.parts:
        excess = (np.abs(step) / reach)[part.slots].max(axis=1, keepdims=True)
        step[part.slots] /= np.maximum(excess, 1)
    return np.asarray(np.clip(step, -reach, reach)[:-1])


def _correction(history: deque[tuple[Floats, Floats, Floats]]) -> Floats:
    """What to add to the last step, from the mix of recent ones that would leave least to gain."""
    ends, steps, gradients = (np.diff(arrays, axis=0) for arrays in zip(*history, strict=True))
    overlaps = gradients @ steps.T
    scale = 1 / np.sqrt(np.abs(np.diag(overlaps)) + 1e-100)
    wanted = scale * (gradients @ history[-1][1])
    shares = scale * np.linalg.lstsq(scale[:, None] * overlaps * scale, wanted, rcond=1e-8)[0]
    return np.asarray(np.clip(-shares @ ends, -0.5, 0.5))


def _improve(
    point: Point, step: Floats, evaluate: Callable[[Floats], Point], tries: int
) -> Point | None:
    for _ in range(tries if point.gradient @ step > 0 else 0):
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
    history: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_MEMORY)
    quiet = 0
    for iteration in range(limit):
        step = _em_step(point)
        history.append((point.free + step, step, point.gradient))
        bold = step + _correction(history) if len(history) > 1 else step
        gain = max(point.gradient @ bold, point.gradient @ step) / 2
        quiet = quiet + 1 if gain < tolerance else 0
        if quiet == 2:
            return point, iteration, True
        better = _improve(point, bold, evaluate, 2) if len(history) > 1 else None
        if better is None:
            history = deque([history[-1]], maxlen=_MEMORY)
            better = _improve(point, step, evaluate, 12)
        if better is None:
            return point, iteration, bool(gain < 10 * tolerance)
        point = better
    return point, limit, False
