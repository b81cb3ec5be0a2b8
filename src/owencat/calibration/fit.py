"""Estimate item parameters by marginal maximum likelihood."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from owencat.calibration.ascent import ascend
from owencat.calibration.marginal import FIXED, REACH, Point, Problem
from owencat.calibration.setup import Calibrating, Setup, set_up
from owencat.calibration.uncertainty import MOST_PARAMETERS, covariance, standard_errors
from owencat.core.arrays import Floats
from owencat.core.bank import MODELS, Bank
from owencat.core.cores import usable_cores
from owencat.core.errors import notice, some
from owencat.core.responses import Responses
from owencat.kernels.expectation import NODE_BLOCK
from owencat.version import __version__

__all__ = ["Calibrating", "Fit", "fit"]

_MOST_NODES = 1024
_MOST_TABLE_CELLS = 2**25
_STEEP = 1.5
_RUNAWAY_SLOPE = 25.0


@dataclass(frozen=True, eq=False)
class Fit:
    """Estimated parameters, and how far they can be trusted."""

    bank: Bank
    """Standard errors are its attributes a_se, b_se and so on. With anchors, it is the whole
    anchor bank and then the new items, on the anchors' metric."""
    responses: Responses
    """The answers, matched to the bank."""
    options: Calibrating
    log_likelihood: float
    converged: bool
    iterations: int
    nodes: int
    parameters: int
    mean: float
    """Of the people's abilities, on the bank's scale; and so is `sd`."""
    sd: float
    left_out: dict[str, str]
    """Items that could not be estimated, and why. In the bank their slope is 0."""
    empty: dict[str, list[int]]
    """Categories that nobody used. They keep their place, and are very unlikely."""

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        weights = self.responses.weights
        people = len(self.responses) if weights is None else float(weights.sum())
        return {
            "log_likelihood": self.log_likelihood,
            "converged": self.converged,
            "iterations": self.iterations,
            "examinees": people,
            "items": len(self.bank),
            "parameters": self.parameters,
            "aic": 2 * (self.parameters - self.log_likelihood),
            "bic": math.log(people) * self.parameters - 2 * self.log_likelihood,
            "mean": self.mean,
            "sd": self.sd,
            "nodes": self.nodes,
            "left_out": self.left_out,
            "empty_categories": self.empty,
            "version": __version__,
            "settings": self.options.model_dump(
                mode="json", exclude_defaults=True, exclude={"threads"}
            ),
        }


def _first_nodes(problem: Problem) -> int:
    """About one node to a posterior SD, supposing middling items."""
    longest = np.quantile(np.diff(problem.starts), 0.95)
    return NODE_BLOCK * math.ceil(max(2 * REACH * math.sqrt(0.27 * longest), 48) / NODE_BLOCK)


def _typical_slope(point: Point) -> float:
    """The median of the slopes that have priors, if there are enough to tell."""
    own = [part.values(point.free)[(part.slots[:, 0] != FIXED), 0] for part in point.problem.parts]
    slopes = np.concatenate([[], *own])
    return float(np.median(slopes)) if point.problem.weak_priors and len(slopes) >= 8 else 0.0


def _maximise(setup: Setup, options: Calibrating) -> tuple[Point, int, str | None]:
    """The best point, the iterations taken, and what went wrong, if anything."""
    problem, free, iterations = setup.problem, setup.start, 0
    scale = 1 + problem.weights.sum() / 10_000
    most = min(_MOST_NODES, _MOST_TABLE_CELLS // setup.counts.size // NODE_BLOCK * NODE_BLOCK)
    nodes = min(_first_nodes(problem), most := max(most, 4 * NODE_BLOCK))
    with ThreadPoolExecutor(options.threads or usable_cores()) as pool:
        point = Point(problem, free, nodes, pool)
        while True:
            evaluate = partial(Point, problem, nodes=nodes, pool=pool)
            point, used, done = ascend(
                point, evaluate, 1e-5 * scale, options.max_iterations - iterations
            )
            iterations += used
            if not done:
                return point, iterations, f"it was still moving after {iterations} iterations"
            if problem is setup.problem and (typical := _typical_slope(point)) > _STEEP:
                # Together, the priors of many steep items would shrink the whole scale.
                problem = replace(problem, typical_slope=typical)
                point = Point(problem, point.free, nodes, pool)
                continue
            # Too few nodes can make a false peak, so the answer must hold on a finer grid.
            finer = Point(problem, point.free, nodes + NODE_BLOCK * math.ceil(nodes / 32), pool)
            gain = finer.gradient @ finer.em_step(finer.gradient) / 2
            if abs(finer.objective - point.objective) < 0.02 * scale and gain < 1e-3 * scale:
                return point, iterations, None
            if nodes >= most:
                return point, iterations, f"{nodes} quadrature nodes are too few for these items"
            point, nodes = finer, len(finer.z)


def _orientation(point: Point) -> float:
    """The likelihood is the same for a mirrored scale; take the one on which scores rise."""
    problem = point.problem
    if problem.log_sd_slot != FIXED:
        return 1.0
    return math.copysign(1.0, sum(part.values(point.free)[:, 0].sum() for part in problem.parts))


def _assemble(
    ids: tuple[str, ...], setup: Setup, point: Point, upper: Floats | None, anchor: Bank | None
) -> Bank:
    """The anchors as they were, and every other item in the order of the responses."""
    names = list(dict.fromkeys([*(anchor.ids if anchor else ()), *ids]))
    place = {name: number for number, name in enumerate(names)}
    size, constant = len(names), float(anchor.metric) if anchor else 1.0
    width = max(setup.counts.shape[1] - 1, anchor.thresholds.shape[1] if anchor else 1)
    a, c, d, b = np.zeros(size), np.zeros(size), np.ones(size), np.full((size, width), np.nan)
    models = np.full(size, "gpcm", dtype=object)
    for number, name in enumerate(ids):
        if name in setup.left_out:
            b[place[name], : max(int(setup.counts[number].argmax()), 1)] = 0.0
    attributes: dict[str, Any] = {}
    if anchor:
        known = slice(len(anchor))
        a[known], c[known], d[known], b[known] = anchor.a, anchor.c, anchor.d, np.nan
        b[known, : anchor.thresholds.shape[1]] = anchor.thresholds
        models[known] = np.array(MODELS)[anchor.model]
        attributes = {k: np.append(v, [""] * (size - len(v))) for k, v in anchor.attributes.items()}
    for part in point.problem.parts:
        family, rows = part.family, [place[ids[item]] for item in part.family.items]
        steps, sign = family.categories - 1, _orientation(point)
        reported = family.reported(part.values(point.free))
        a[rows], b[rows] = sign * reported[:, 0] / constant, np.nan
        b[rows, :steps] = sign * reported[:, 1 : steps + 1]
        c[rows], d[rows] = reported[:, -1] if family.model == "3pl" else 0.0, 1.0
        models[rows] = "dichotomous" if steps == 1 else family.model
        if upper is not None:
            errors = standard_errors(point, part, upper)
            errors[:, 0] /= constant
            for name, column in zip(family.names, errors.T, strict=True):
                texts = attributes.setdefault(f"{name}_se", np.full(size, "", dtype=object))
                texts[rows] = [f"{error:.4g}" for error in column]
    metric = anchor.metric if anchor else 1
    return Bank(a, b, c, d, metric=metric, model=list(models), ids=names, attributes=attributes)


def _mention_odd_items(setup: Setup) -> None:
    if setup.left_out:
        odd = some([f"{name} ({reason})" for name, reason in setup.left_out.items()])
        notice(f"These cannot be estimated, so they get slope 0 and are never selected: {odd}.")
    if setup.empty:
        odd = some([f"{name} ({', '.join(map(str, s))})" for name, s in setup.empty.items()])
        notice(f"These have scores that nobody got, which are kept as very unlikely: {odd}.")


def fit(responses: Responses, options: Calibrating, anchor: Bank | None = None) -> Fit:
    """Calibrate the responses' items, holding any in `anchor` fixed."""
    setup, ids = set_up(responses, options, anchor), responses.item_ids
    _mention_odd_items(setup)
    point, iterations, trouble = _maximise(setup, options)
    problem, upper = point.problem, None
    runaways = [
        ids[item]
        for part in problem.parts
        for item in part.family.items[np.abs(part.values(point.free)[:, 0]) > _RUNAWAY_SLOPE]
    ]
    if runaways:
        trouble = f"the slopes of {some(runaways)} grow without limit"
    if options.standard_errors:
        if problem.size > MOST_PARAMETERS:
            notice(f"Standard errors are not worked out for over {MOST_PARAMETERS:,} parameters.")
        elif not trouble and (upper := covariance(point)) is None:
            trouble = "the data do not determine every parameter, so there are no standard errors"
    if trouble:
        advice = "more people or a simpler model" if problem.weak_priors else "--item-priors weak"
        notice(f"The calibration did not converge: {trouble}. It may need {advice}.")
    bank = _assemble(ids, setup, point, upper, anchor)
    if problem.log_sd_slot != FIXED and not anchor:
        notice(
            f"With slopes of 1 these people's SD is {point.sd:.3g}: use --prior 0,{point.sd:.3g}."
        )
    places = np.array([bank.positions[name] for name in ids], dtype=np.int32)
    matched = replace(responses, item_ids=bank.ids, items=places[responses.items])
    return Fit(
        bank=bank,
        responses=matched,
        options=options,
        log_likelihood=point.log_likelihood,
        converged=trouble is None,
        iterations=iterations,
        nodes=len(point.z),
        parameters=problem.size,
        mean=point.mean,
        sd=point.sd,
        left_out=setup.left_out,
        empty=setup.empty,
    )
