"""Estimate the items and the correlations of several abilities, by marginal maximum likelihood."""

import math
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

import numpy as np

from owencat._jit.structs import Table
from owencat._jit.vectors import WIDTH
from owencat.calibration.ascent import ascend
from owencat.calibration.cohorts import Cohorts, check_linked
from owencat.calibration.estimates import Estimates, assemble
from owencat.calibration.fit import (
    RUNAWAY_SLOPE,
    UNDETERMINED,
    Fit,
    GroupEstimate,
    examinees_in,
    matched_to,
    mention_trouble,
    wants_errors,
    with_effective_weights,
)
from owencat.calibration.joint.marginal import JointPoint
from owencat.calibration.joint.problem import JointPart, JointProblem, moved_to, set_up_jointly
from owencat.calibration.joint.structure import Structure
from owencat.calibration.joint.uncertainty import joint_covariance
from owencat.calibration.marginal import REACH
from owencat.calibration.populations import share_of_new, updated_population
from owencat.calibration.setup import Calibrating, Layout, lay_out
from owencat.calibration.uncertainty import delta_errors
from owencat.cat.abilities import signed_lengths
from owencat.cat.bank import Bank, Normal
from owencat.cat.joint.records import Term
from owencat.cat.responses import Responses
from owencat.common.arrays import Flags, Floats, person_of_each
from owencat.common.errors import InputError, notice, some
from owencat.common.threads import usable_cores

_WIDEST_SPACING = 0.3
_MOST_NODES = 512
_RESOLUTION = 1.3  # The nodes are at most this many posterior SDs, or logits, apart.
_FIRST_ITERATIONS = 6
_ITERATIONS_ON_ONE_GRID = 40


def _nodes(point: JointPoint) -> Floats:
    """A grid that is wide and fine enough for the posteriors at this point."""
    at, directions = point.normals, point.directions
    means = (at.means - at.means[0]) @ directions.T
    sds = np.sqrt(np.einsum("cdi,di->cd", directions @ at.covariances, directions))
    low, high = (means - REACH * sds).min(), (means + REACH * sds).max()
    steepest = np.einsum("ij,ij->i", point.slopes @ at.covariances[0], point.slopes).max()
    spacing = min(_RESOLUTION / math.sqrt(max(point.sharpest, steepest)), _WIDEST_SPACING)
    return np.linspace(
        low, high, min(math.ceil((high - low) / spacing / WIDTH) * WIDTH, _MOST_NODES)
    )


def _outgrows(z: Floats, wanted: Floats) -> bool:
    is_finer = wanted[1] - wanted[0] < 0.85 * (z[1] - z[0])
    return bool(is_finer or wanted[0] < z[0] - 1 or wanted[-1] > z[-1] + 1)


def _maximise(
    problem: JointProblem, start: Floats, limit: int, pool: Executor
) -> tuple[JointPoint, int, bool]:
    """The best point, the iterations taken, and whether it is the maximum."""
    terms = Table(Term, len(problem.sites.directions))
    at = partial(JointPoint, terms=terms, pool=pool)
    point = at(problem, start, np.linspace(-REACH, REACH, 5 * WIDTH))
    tolerance = 1e-4 * (1 + problem.weights.sum() / 10_000) * len(problem.structure.names)
    # A first short climb shows how steep the items are, which sets the priors and the grid.
    spell = min(_FIRST_ITERATIONS, limit - 1)
    point, iterations, _ = ascend(point, partial(at, problem, z=point.z), tolerance, spell)
    problem = problem.recentred(point.slopes)
    point = at(problem, point.free, _nodes(point))
    while True:
        spell = min(_ITERATIONS_ON_ONE_GRID, limit - iterations)
        point, used, done = ascend(point, partial(at, problem, z=point.z), tolerance, spell)
        iterations += used
        if iterations == limit:
            return point, iterations, False
        if _outgrows(point.z, wanted := _nodes(point)):
            point = at(problem, point.free, wanted)
        elif used < spell:
            return point, iterations, done


def _reported(problem: JointProblem, part: JointPart, values: Floats) -> Floats:
    """A family's slopes on every ability, its thresholds and its floor, on the bank's scale."""
    family, widest = part.family, problem.loaded.shape[1]
    own = family.reported(part.along_direction(values))
    slopes = np.zeros((len(values), len(problem.scales)))
    np.put_along_axis(slopes, problem.loaded[family.items], values[:, :widest], axis=1)
    slopes *= own[:, :1] / signed_lengths(slopes)[:, None]
    slopes, thresholds = moved_to(slopes, own[:, 1 : family.categories], *problem.scales.T)
    return np.column_stack([slopes, thresholds, own[:, family.categories :]])


def _bank(
    point: JointPoint, ids: tuple[str, ...], covariance: Floats | None, anchor: Bank | None
) -> Bank:
    """The items on the bank's scale, with their standard errors, but as yet no population."""
    problem, structure = point.problem, point.problem.structure
    count, constant = len(structure.names), float(anchor.metric) if anchor else 1.0
    slopes, slope_errors = np.zeros((2, len(ids), count))
    found = []
    for part in problem.parts:
        report, items = partial(_reported, problem, part), part.family.items
        reported, errors = report(part.values(point.free)), None
        slopes[items] = reported[:, :count] / constant
        if covariance is not None:
            block = covariance[part.slots[:, :, None], part.slots[:, None]]
            errors = delta_errors(report, part.values(point.free), part.slots, block)
            slope_errors[items] = errors[:, :count] / constant
            own = slope_errors[items].max(axis=1) if structure.attribute else np.nan * items
            errors = np.column_stack([own, errors[:, count:]])
        reported = np.column_stack([signed_lengths(slopes[items]), reported[:, count:]])
        found.append(Estimates(part.family, reported, errors))
    bank = assemble(ids, problem.layout, found, anchor)
    places, attributes = [bank.positions[name] for name in ids], dict(bank.attributes)
    every = np.zeros((len(bank), count))
    if anchor:
        every[: len(anchor)] = anchor.slopes
    every[places] += slopes
    if structure.attribute:
        names = attributes.setdefault(structure.attribute, np.full(len(bank), "", dtype=object))
        names[places] = np.array(structure.names)[structure.loads.argmax(axis=1)]
        return bank.replace(attributes=attributes, dimensions=structure.attribute)
    for name, errors in zip(structure.names, slope_errors.T, strict=True):
        if errors.any():
            texts = attributes.setdefault(f"a_{name}_se", np.full(len(bank), "", dtype=object))
            texts[np.array(places)[errors > 0]] = [f"{error:.4g}" for error in errors[errors > 0]]
    return bank.replace(a=every, dimensions=structure.names, attributes=attributes)


def _cohort_normals(point: JointPoint) -> tuple[Floats, Floats, Floats]:
    """Each cohort's means and SDs on the bank's scale, and the correlations within them."""
    at, (origins, units) = point.normals, point.problem.scales.T
    return origins + units * at.means, units * at.sds, at.correlations


def _everyone(point: JointPoint) -> tuple[Floats, Floats, Floats]:
    """The means, SDs and correlations of all the cohorts together."""
    (means, sds, within), sizes = _cohort_normals(point), point.problem.populations.sizes
    if len(sizes) == 1:
        return means[0], sds[0], within
    mean = np.average(means, axis=0, weights=sizes)
    each = sds[:, :, None] * within * sds[:, None] + np.einsum("ci,cj->cij", *[means - mean] * 2)
    covariance = np.average(each, axis=0, weights=sizes)
    sd = np.sqrt(covariance.diagonal())
    return mean, sd, covariance / np.outer(sd, sd)


def _met(point: JointPoint) -> Flags:
    """Abilities × abilities: whether anybody answered items on both."""
    sites, weights = point.problem.sites, point.problem.weights
    places = person_of_each(np.diff(sites.starts)), sites.directions
    answered = np.zeros((len(weights), len(point.directions)), dtype=np.float32)
    answered[places] = weights[places[0]] > 0
    by_ability = answered @ (point.directions != 0).astype(np.float32)
    return np.asarray(by_ability.T @ by_ability > 0)


def _mention_unmet(names: tuple[str, ...], met: Flags) -> None:
    pairs = np.argwhere(np.triu(~met & np.outer(met.diagonal(), met.diagonal())))
    if shown := [f"{names[one]} and {names[other]}" for one, other in pairs]:
        notice(
            "Nobody answered items on both of these abilities, so their correlation in the bank is "
            f"no estimate: {some(shown)}. Give it with --correlations when you use the bank, or "
            "give --no-borrow."
        )


def _with_population(bank: Bank, point: JointPoint, anchor: Bank | None, people: float) -> Bank:
    """A grown bank moves toward its new people as far as their number warrants."""
    names, (means, sds, correlations) = point.problem.structure.names, _everyone(point)
    populations = np.column_stack([means, sds])
    met = _met(point)
    if anchor:
        for place, old in enumerate(point.problem.scales):
            new = Normal(*populations[place])
            populations[place] = updated_population(Normal(*old), new, people * met[place, place])
    if anchor and anchor.abilities and anchor.abilities.stated_correlations is not None:
        share = share_of_new(people) if met.all() else 0.0
        correlations = anchor.correlations + share * (correlations - anchor.correlations)
    elif point.problem.structure.correlated:
        _mention_unmet(names, met)
    rows = dict(zip(names, correlations.tolist(), strict=True))
    return bank.replace(
        population=dict(zip(names, populations, strict=True)),
        correlations={name: dict(zip(names, row, strict=True)) for name, row in rows.items()},
    )


def _linked_cohorts(
    cohorts: Cohorts | None, are_named: bool, long: Responses, layout: Layout, structure: Structure
) -> Cohorts | None:
    """The cohorts, if shared items compare them on every ability.

    Forms that nothing compares can only be taken as given out at random, and so as one population.
    """
    try:
        for loads in structure.loads.T if cohorts else ():
            assert cohorts is not None
            fitted, anchored = (own[loads[own]] for own in (layout.fitted, layout.anchored))
            check_linked(cohorts, long, fitted, anchored)
    except InputError:
        if are_named:
            raise
        return None
    return cohorts


def fit_jointly(
    structure: Structure,
    has_groups: bool,
    given: Responses,
    options: Calibrating,
    anchor: Bank | None,
    cohorts: Cohorts | None,
) -> Fit:
    """Calibrate the responses' items on several abilities, holding any in `anchor` fixed."""
    responses, cohorts, is_sampled = with_effective_weights(given, cohorts, options)
    ids, layout = responses.item_ids, lay_out(responses, options, anchor)
    cohorts = _linked_cohorts(cohorts, has_groups, responses.long(), layout, structure)
    problem, start = set_up_jointly(layout, structure, options, anchor, cohorts)
    layout.mention_odd_items()
    with ThreadPoolExecutor(options.threads or usable_cores()) as pool:
        point, iterations, done = _maximise(problem, start, options.max_iterations, pool)
    trouble = None if done else f"it was still moving after {iterations} iterations"
    steepest = np.abs(point.slopes[layout.fitted]).max(axis=1, initial=0)
    if runaways := [ids[item] for item in layout.fitted[steepest > RUNAWAY_SLOPE]]:
        trouble = f"the slopes of {some(runaways)} grow without limit"
    covariance = None
    if wants_errors(options, problem.size) and not trouble:
        covariance = joint_covariance(point, is_sampled)
        trouble = UNDETERMINED if covariance is None else None
    mention_trouble(trouble, options)

    sample_size = float(problem.weights @ (responses.lengths > 0))
    bank = _with_population(_bank(point, ids, covariance, anchor), point, anchor, sample_size)
    order = [structure.names.index(name) for name in bank.dimensions]
    (means, sds, _), (mean, sd, _) = _cohort_normals(point), _everyone(point)
    means, sds, errors = means[:, order], sds[:, order], None
    if covariance is not None:
        slots = problem.populations.correlation_slots[np.ix_(order, order)]
        errors = np.sqrt(np.append(covariance.diagonal(), 0.0)[slots])
    groups = zip(cohorts.names, cohorts.sizes.tolist(), means, sds, strict=True) if cohorts else ()
    return Fit(
        bank=bank,
        responses=matched_to(bank, responses),
        examinees=examinees_in(given, is_sampled),
        options=options,
        models=layout.estimated_models,
        log_likelihood=point.corrected_log_likelihood(),
        converged=trouble is None,
        iterations=iterations,
        nodes=len(point.z),
        parameters=problem.size,
        mean=mean[order],
        sd=sd[order],
        groups=[GroupEstimate(*group, None) for group in groups],
        priors=np.stack([means, sds], axis=2)[cohorts.members] if cohorts else None,
        sample_size=sample_size,
        has_sampling_weights=is_sampled,
        left_out=layout.left_out,
        empty=layout.empty,
        correlation_errors=errors,
    )
