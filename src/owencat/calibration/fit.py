"""Estimate item parameters by marginal maximum likelihood."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from owencat._jit.vectors import WIDTH
from owencat.calibration.ascent import ascend
from owencat.calibration.cohorts import Cohorts, correlations
from owencat.calibration.direction import direction
from owencat.calibration.estimates import Estimates, assemble
from owencat.calibration.expectation import NODE_BLOCK
from owencat.calibration.families import NominalFamily
from owencat.calibration.knots import WholeTests
from owencat.calibration.marginal import FIXED, REACH, Point, Problem
from owencat.calibration.populations import mixture, updated_population
from owencat.calibration.setup import Calibrating, Setup, set_up
from owencat.calibration.uncertainty import MOST_PARAMETERS, covariances, delta_errors
from owencat.calibration.weights import effective_weights
from owencat.cat.bank import Bank, Normal
from owencat.cat.responses import Responses
from owencat.common.arrays import Figure, Floats
from owencat.common.errors import notice, some
from owencat.common.threads import usable_cores
from owencat.version import __version__

_FEWEST_BLOCKS = 3
_MOST_NODES = 1024
_KNOT_SPACING = 0.25  # at first, in SDs of the population
_MOST_TABLE_CELLS = 2**25
_ITERATIONS_ON_ONE_GRID = 60
_POPULATION_SLACK = 0.05
_STEEP = 1.5
RUNAWAY_SLOPE = 25.0
UNDETERMINED = "the data do not determine every parameter, so there are no standard errors"


class GroupEstimate(NamedTuple):
    """One population among several, on the bank's scale."""

    group: str
    people: float
    mean: Figure
    """With several abilities this is an array, and so is `sd`."""
    sd: Figure
    start_r: float | None
    """The correlation of ability with where the tests started, if they had their own starts."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Estimated parameters, and how far they can be trusted."""

    bank: Bank
    """Standard errors are its attributes a_se, b_se and so on. With anchors, it is the whole
    anchor bank and then the new items, on the anchors' metric."""
    responses: Responses
    """The answers, matched to the bank. Sampling weights are scaled to the effective sample."""
    examinees: float
    """How many people there are, by their frequencies if they have any."""
    options: Calibrating
    models: dict[str, str]
    """Of the items that were estimated."""
    log_likelihood: float
    converged: bool
    iterations: int
    nodes: int
    parameters: int
    mean: Figure
    """Of all the people's abilities, on the bank's scale; and so is `sd`. With several abilities,
    each is an array."""
    sd: Figure
    groups: list[GroupEstimate]
    """The populations, the reference first. It is empty if the people were taken as one."""
    priors: Floats | None
    """Rows of each person's (mean, sd) before their answers, if the people are not one."""
    sample_size: float
    """How many people's worth of evidence there is. Those who answered nothing give none."""
    has_sampling_weights: bool
    left_out: dict[str, str]
    """Items that could not be estimated, and why. In the bank their slope is 0."""
    empty: dict[str, list[int]]
    """Categories that nobody used. They keep their place, and are very unlikely."""
    correlation_errors: Floats | None = None
    """With several abilities: the standard errors of their correlations within a group."""

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        bank, errors, several = self.bank, self.correlation_errors, {}
        if bank.dimensions:
            several = {
                "dimensions": list(bank.dimensions),
                "correlations": bank.correlations.tolist(),
                "correlation_se": None if errors is None else errors.tolist(),
            }
        groups = [group._asdict() for group in self.groups]
        return {
            "log_likelihood": self.log_likelihood,
            "converged": self.converged,
            "iterations": self.iterations,
            "examinees": self.examinees,
            "sample_size": self.sample_size,
            "items": len(self.bank),
            "parameters": self.parameters,
            "aic": 2 * (self.parameters - self.log_likelihood),
            "bic": math.log(self.sample_size) * self.parameters - 2 * self.log_likelihood,
            "mean": np.asarray(self.mean).tolist(),
            "sd": np.asarray(self.sd).tolist(),
            **several,
            "groups": [{key: np.asarray(v).tolist() for key, v in own.items()} for own in groups],
            "nodes": self.nodes,
            "left_out": self.left_out,
            "empty_categories": self.empty,
            "version": __version__,
            "settings": self.options.model_dump(
                mode="json", exclude_defaults=True, exclude={"threads"}
            ),
        }


def _span(problem: Problem, free: Floats) -> tuple[float, float]:
    """The abilities that hold all the people, in SDs of the reference population."""
    priors = problem.priors(free)
    if priors is None:
        return -REACH, REACH
    return (priors.means - REACH * priors.sds).min(), (priors.means + REACH * priors.sds).max()


def _nodes(span: tuple[float, float], spacing: float, most: int) -> Floats:
    blocks = math.ceil(((span[1] - span[0]) / spacing + 1) / NODE_BLOCK - 1e-9)
    return np.linspace(*span, min(NODE_BLOCK * blocks, most))


def _first_spacing(problem: Problem) -> float:
    """About one node to a posterior SD, supposing middling items."""
    longest = np.quantile(np.diff(problem.starts), 0.95)
    blocks = round(2 * REACH * math.sqrt(0.27 * longest) / NODE_BLOCK)
    return 2 * REACH / (max(blocks, _FEWEST_BLOCKS) * NODE_BLOCK - 1)


def _typical_slope(point: Point) -> float:
    """The median of the slopes that have priors, if there are enough to tell."""
    parts = [part for part in point.problem.parts if not isinstance(part.family, NominalFamily)]
    own = [part.values(point.free)[(part.slots[:, 0] != FIXED), 0] for part in parts]
    slopes = np.concatenate([[], *own])
    return float(np.median(slopes)) if point.problem.weak_priors and len(slopes) >= 8 else 0.0


def _maximise(setup: Setup, options: Calibrating) -> tuple[Point, int, str | None]:
    """The best point, the iterations taken, and what went wrong, if anything."""
    problem, free, iterations = setup.problem, setup.start, 0
    scale = 1 + problem.weights.sum() / 10_000
    most = min(
        _MOST_NODES, _MOST_TABLE_CELLS // setup.layout.counts.size // NODE_BLOCK * NODE_BLOCK
    )
    spacing = _first_spacing(problem)
    nodes_per_knot = _KNOT_SPACING / spacing if isinstance(problem.bundles, WholeTests) else 1
    most = math.ceil(max(most / NODE_BLOCK, 4) * nodes_per_knot) * NODE_BLOCK
    with ThreadPoolExecutor(options.threads or usable_cores()) as pool:

        def point_at(free: Floats, z: Floats) -> Point:
            return Point(problem, free, z, WIDTH * round(len(z) / nodes_per_knot / WIDTH), pool)

        point = point_at(free, _nodes(_span(problem, free), spacing, most))
        while True:
            z, left = point.z, options.max_iterations - iterations
            # Cohorts may move off the nodes, so their climb pauses now and then to place them anew.
            limit = min(left, _ITERATIONS_ON_ONE_GRID) if problem.cohorts else left
            point, used, done = ascend(point, partial(point_at, z=z), 1e-5 * scale, limit)
            iterations, span = iterations + used, _span(problem, point.free)
            if not done and (used < limit or limit == left):
                return point, iterations, f"it was still moving after {iterations} iterations"
            if not done or span[0] < z[0] - 1 or span[1] > z[-1] + 1:
                point = point_at(point.free, _nodes(span, z[1] - z[0], most))
                continue
            if problem is setup.problem and (typical := _typical_slope(point)) > _STEEP:
                # Together, the priors of many steep items would shrink the whole scale.
                problem = replace(problem, typical_slope=typical)
                point = point_at(point.free, z)
                continue
            # Too few nodes can make a false peak, so the answer must hold on a finer grid.
            finer = point_at(point.free, _nodes(span, (z[1] - z[0]) / 1.5, 2 * most))
            gain = finer.gradient @ finer.em_step(finer.gradient) / 2
            if abs(finer.objective - point.objective) < 0.02 * scale and gain < 1e-3 * scale:
                return point, iterations, None
            if len(z) >= most:
                return point, iterations, f"{len(z)} quadrature nodes are too few for these items"
            point = finer


def _orientation(point: Point) -> float:
    """The likelihood is the same for a mirrored scale; take the one on which scores rise."""
    problem = point.problem
    if problem.log_sd_slot != FIXED:
        return 1.0
    return direction(problem.parts, point.free)[0]


def _mention_convention(point: Point) -> None:
    problem = point.problem
    if problem.log_sd_slot == FIXED and (high := direction(problem.parts, point.free)[1]):
        notice(
            "Nominal items do not show which end of the scale is high, so it is taken to be that "
            f"of {high}. To settle it, give --key with an option at the high end of any item, and "
            "- for the others."
        )


def _reference(point: Point) -> Normal:
    """The reference population, on the bank's scale."""
    origin, unit = point.problem.scale
    return Normal(origin + unit * point.mean, unit * point.sd)


def _groups(point: Point) -> list[GroupEstimate]:
    cohorts, sign = point.problem.cohorts, _orientation(point)
    if cohorts is None:
        return []
    parameters = point.problem.cohort_parameters(point.free)
    mean, sd = _reference(point)
    means = mean + sign * sd * parameters[:, 0]
    figures = np.column_stack([cohorts.sizes, means, sd * np.exp(parameters[:, 1])])
    start_r = np.where(cohorts.regressed, sign * correlations(parameters), None)  # type: ignore[call-overload]
    return list(map(GroupEstimate, cohorts.names, *figures.T.tolist(), start_r.tolist()))


def _population(point: Point) -> Normal:
    """Of everyone together."""
    modelled = reference = _reference(point)
    if groups := _groups(point):
        people, means, sds = np.array([(own.people, own.mean, own.sd) for own in groups]).T
        modelled = mixture(people, means, sds)
    # Where a few people answer thousands of items, the items' priors set the scale, not they.
    found = mixture(point.mass, reference.mean + _orientation(point) * reference.sd * point.z, 0.0)
    agree = np.allclose(found, modelled, rtol=0, atol=_POPULATION_SLACK * modelled.sd)
    return modelled if agree else found


def _priors(point: Point) -> Floats | None:
    if point.priors is None:
        return None
    mean, sd = _reference(point)
    means = mean + _orientation(point) * sd * point.priors.means
    return np.column_stack([means, sd * point.priors.sds])


def _estimates(point: Point, blocks: list[Floats] | None, anchor: Bank | None) -> list[Estimates]:
    """Each family's parameters, on the bank's scale."""
    (origin, unit), sign, found = point.problem.scale, _orientation(point), []
    for number, part in enumerate(point.problem.parts):
        family, values, errors = part.family, part.values(point.free), None
        metric = float(anchor.metric if anchor else 1)
        report = partial(family.on_scale, origin=origin, unit=sign * unit, metric=metric)
        if blocks is not None:
            errors = delta_errors(report, values, part.slots, blocks[number])
        found.append(Estimates(family, report(values), errors))
    return found


def with_effective_weights(
    responses: Responses, cohorts: Cohorts | None, options: Calibrating
) -> tuple[Responses, Cohorts | None, bool]:
    """Both with any sampling weights scaled to the effective sample, and whether there are such."""
    given, effective = responses.weights, effective_weights(responses, options.weighting)
    if effective is None or given is None:
        return responses, cohorts, False
    cohorts = cohorts and replace(cohorts, sizes=cohorts.sizes * effective.sum() / given.sum())
    return replace(responses, weights=effective), cohorts, True


def examinees_in(given: Responses, is_sampled: bool) -> float:
    """How many people there are, by their frequencies if they have any."""
    return len(given) if given.weights is None or is_sampled else float(given.weights.sum())


def matched_to(bank: Bank, responses: Responses) -> Responses:
    """The responses, with their items numbered as in the bank."""
    places = np.array([bank.positions[name] for name in responses.item_ids], dtype=np.int32)
    return replace(responses, item_ids=bank.ids, items=places[responses.items])


def wants_errors(options: Calibrating, parameters: int) -> bool:
    """Whether standard errors are to be worked out. If there are too many to, it says so."""
    if options.standard_errors and parameters > MOST_PARAMETERS:
        notice(f"Standard errors are not worked out for over {MOST_PARAMETERS:,} parameters.")
    return options.standard_errors and parameters <= MOST_PARAMETERS


def mention_trouble(trouble: str | None, options: Calibrating) -> None:
    """Say why the calibration did not converge, if it did not."""
    if trouble:
        is_weak = options.item_priors == "weak"
        advice = "more people or a simpler model" if is_weak else "--item-priors weak"
        notice(f"The calibration did not converge: {trouble}. It may need {advice}.")


def fit(
    given: Responses,
    options: Calibrating,
    anchor: Bank | None = None,
    cohorts: Cohorts | None = None,
) -> Fit:
    """Calibrate the responses' items, holding any in `anchor` fixed."""
    responses, cohorts, is_sampled = with_effective_weights(given, cohorts, options)
    setup, ids = set_up(responses, options, anchor, cohorts), responses.item_ids
    setup.layout.mention_odd_items()
    point, iterations, trouble = _maximise(setup, options)
    problem, blocks = point.problem, None
    runaways = [
        ids[item]
        for part in problem.parts
        for item, values in zip(part.family.items, part.values(point.free), strict=True)
        if np.abs(values[part.family.slopes]).mean() > RUNAWAY_SLOPE
    ]
    if runaways:
        trouble = f"the slopes of {some(runaways)} grow without limit"
    if wants_errors(options, problem.size) and not trouble:
        blocks = covariances(point, is_sampled)
        trouble = UNDETERMINED if blocks is None else None
    mention_trouble(trouble, options)
    _mention_convention(point)
    people, sample_size = _population(point), float(problem.weights @ (responses.lengths > 0))
    stated = updated_population(problem.scale, people, sample_size) if anchor else people
    bank = assemble(ids, setup.layout, _estimates(point, blocks, anchor), anchor)
    return Fit(
        bank=bank.replace(population=stated),
        responses=matched_to(bank, responses),
        examinees=examinees_in(given, is_sampled),
        options=options,
        models=setup.layout.estimated_models,
        log_likelihood=point.log_likelihood,
        converged=trouble is None,
        iterations=iterations,
        nodes=len(point.z),
        parameters=problem.size,
        mean=people.mean,
        sd=people.sd,
        groups=_groups(point),
        priors=_priors(point),
        sample_size=sample_size,
        has_sampling_weights=is_sampled,
        left_out=setup.layout.left_out,
        empty=setup.layout.empty,
    )
