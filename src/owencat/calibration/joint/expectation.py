"""The E step for several abilities, by expectation propagation on a grid.

The method is that of `cat/joint/propagation.py`. Here each site's posterior is found on the grid
of the curve tables, so that it can be added to the items' expected counts. Each term starts from
where the last E step left it, so near the maximum few sweeps are needed.
"""

import math

from owencat._jit.compiler import entry, inline, kernel
from owencat._jit.exponentials import exp
from owencat._jit.structs import Float32s, Float64s, Inline, Int32s, Int64s, Struct, Table
from owencat._jit.vectors import WIDTH, Vector, largest, load, maximum, ramp, store, total
from owencat.cat.joint.normal import copy_normal, follow, look_along
from owencat.cat.joint.propagation import cavity_of, distance
from owencat.cat.joint.records import Space, Term
from owencat.models.records import Loadings

_MOST_SWEEPS = 30
_SETTLED = 2e-5  # Errors that all people share add up, so this is far finer than a score needs.
_NEGLIGIBLE = 18.0
_WIDEST_PRIOR = 4.0  # of any cohort's η, whose variance is 1 in the reference cohort


class Tilted(Struct):
    """What was found at one of a person's sites when its term was last renewed."""

    cavity: Inline[Term]
    first: int  # the nodes that hold the posterior
    stop: int
    share: float  # what makes their weights sum to 1
    constant: float  # the logarithm of the factor that makes the term match the answers' mass
    third: float  # the posterior's third cumulant over its variance cubed
    fourth: float  # and its fourth, over the fourth power


class JointSweep(Struct):
    """Some people's answers, sorted into sites, and the curves on a grid of each direction."""

    first: int
    stop: int
    site_starts: Int64s  # by person
    answer_starts: Int64s  # by site
    directions: Int32s  # by site
    terms: Table[Term]  # by site
    rows: Int32s  # by answer: its row in the tables
    weights: Float64s
    cohorts: Int32s

    space: Inline[Space]
    loadings: Inline[Loadings]
    priors: Float64s  # a normal distribution for each cohort
    nodes: int
    start: float  # the lowest node
    step: float
    logs: Float64s  # ln P, as rows × nodes
    widest: int  # the most slopes that an item has
    slots: Int32s  # rows × (widest + others): each parameter's place in the gradient, or −1
    others: int  # the most other parameters
    scores: Float64s  # ∂ln P/∂logit and then ∂ln P/∂other, as rows × (1 + others) × nodes
    origins: Float64s  # what the kernel's abilities are measured from

    tilted: Table[Tilted]  # scratch, for one person's sites
    likelihoods: Float64s  # scratch: sites × nodes
    posteriors: Float64s  # scratch: sites × nodes
    link: Float64s

    normals: Float64s  # out: each person's posterior
    counts: Float64s  # out: the expected number of each answer at each node
    gradient: Float64s  # out: of the log-likelihood in the slopes
    by_person: bool
    size: int  # of the gradient
    gradients: Float32s  # out, if by_person: each one's own in all the items' parameters
    corrects: bool  # whether the likelihood is to allow for the posteriors' skew and kurtosis
    log_likelihood: float
    sharpest: float  # the highest precision of any site's posterior


@inline
def _log_mass(before: tuple[float, float], after: tuple[float, float]) -> float:
    """The log of the integral of a normal distribution times the term that changes it so."""
    (m, s), (new_m, new_s) = before, after
    return 0.5 * (math.log(new_s / s) + new_m * new_m / new_s - m * m / s)


@inline
def _tilt(
    sweep: JointSweep, place: int, precision: float, pull: float
) -> tuple[float, float, float]:
    """The mean, variance and log mass of a site's likelihood times this cavity."""
    tilted, mean, nodes = sweep.tilted[place], pull / precision, sweep.nodes
    likelihood, posterior = sweep.likelihoods + place * nodes, sweep.posteriors + place * nodes
    highest = ramp(-math.inf, 0.0)
    for node in range(0, nodes, WIDTH):
        apart = ramp(sweep.start + node * sweep.step - mean, sweep.step)
        logged = load(likelihood, node) + apart * apart * (-0.5 * precision)
        store(posterior, node, logged)
        highest = maximum(highest, logged)
    peak, first, stop = largest(highest), 0, nodes
    while stop - first > WIDTH and largest(load(posterior, first)) < peak - _NEGLIGIBLE:
        first += WIDTH
    while stop - first > WIDTH and largest(load(posterior, stop - WIDTH)) < peak - _NEGLIGIBLE:
        stop -= WIDTH
    mass = moment = square = ramp(0.0, 0.0)
    for node in range(first, stop, WIDTH):
        weight, eta = exp(load(posterior, node) - peak), _nodes_from(sweep, node)
        store(posterior, node, weight)
        mass += weight
        moment += weight * eta
        square += weight * eta * eta
    share = 1 / total(mass)
    tilted.first, tilted.stop, tilted.share, m = first, stop, share, total(moment) * share
    s = max(total(square) * share - m * m, sweep.step**2 / 16)
    return m, s, peak + 0.5 * math.log(precision / (2 * math.pi) * (sweep.step / share) ** 2)


@inline
def _nodes_from(sweep: JointSweep, node: int) -> Vector:
    return ramp(sweep.start + node * sweep.step, sweep.step)


@kernel
def _begin(sweep: JointSweep, person: int, normal: Float64s) -> float:
    """Sum each site's curves, and put the old terms on the prior. Returns the log of their mass."""
    space, first, logged = sweep.space, sweep.site_starts[person], 0.0
    size = (space.measure_count + 1) * space.stride
    copy_normal(space, sweep.priors + sweep.cohorts[person] * size, normal)
    for site in range(first, sweep.site_starts[person + 1]):
        for node in range(0, sweep.nodes, WIDTH):
            summed = ramp(0.0, 0.0)
            for answer in range(sweep.answer_starts[site], sweep.answer_starts[site + 1]):
                summed += load(sweep.logs, sweep.rows[answer] * sweep.nodes + node)
            store(sweep.likelihoods, (site - first) * sweep.nodes + node, summed)
        term = sweep.terms[site]
        m, s = look_along(space, sweep.loadings, normal, sweep.directions[site], sweep.link)
        if term.precision * s < -0.5:  # It could leave no distribution, before the rest are in.
            term.precision = term.pull = 0.0
        new_s = 1 / (1 / s + term.precision)
        after = (m / s + term.pull) * new_s, new_s
        follow(space, normal, sweep.link, (m, s), after)
        logged += _log_mass((m, s), after)
    return logged


@kernel
def _propagate(sweep: JointSweep, person: int, normal: Float64s) -> float:
    """Find the person's posterior, and return the log of their marginal likelihood."""
    first, stop = sweep.site_starts[person], sweep.site_starts[person + 1]
    logged = _begin(sweep, person, normal)
    for turn in range(_MOST_SWEEPS):
        renewed = False
        for site in range(first, stop):
            tilted, term, direction = (
                sweep.tilted[site - first],
                sweep.terms[site],
                sweep.directions[site],
            )
            m, s = look_along(sweep.space, sweep.loadings, normal, direction, sweep.link)
            precision, pull = cavity_of(term, m, s, _WIDEST_PRIOR)
            if turn and distance(tilted.cavity, precision, pull, m, s) < _SETTLED:
                continue
            new_m, new_s, mass = _tilt(sweep, site - first, precision, pull)
            tilted.cavity.precision, tilted.cavity.pull = precision, pull
            tilted.constant = mass - _log_mass((pull / precision, 1 / precision), (new_m, new_s))
            term.precision += 1 / new_s - 1 / s
            term.pull += new_m / new_s - m / s
            follow(sweep.space, normal, sweep.link, (m, s), (new_m, new_s))
            logged += _log_mass((m, s), (new_m, new_s))
            renewed = True
        if not renewed:
            break
    for place in range(stop - first):
        logged += sweep.tilted[place].constant
    return logged


@inline
def _means(sweep: JointSweep, place: int, score: Float64s, m: float) -> tuple[float, float]:
    """The posterior mean of a score at one site, and of that score times η − m."""
    tilted, posterior = sweep.tilted[place], sweep.posteriors + place * sweep.nodes
    plain = leaning = ramp(0.0, 0.0)
    for node in range(tilted.first, tilted.stop, WIDTH):
        product = load(posterior, node) * load(score, node)
        plain += product
        leaning += product * (_nodes_from(sweep, node) - m)
    return total(plain) * tilted.share, total(leaning) * tilted.share


@kernel
def _count(sweep: JointSweep, person: int, site: int, normal: Float64s) -> None:
    """Add one site to the counts and the gradients."""
    place, direction, nodes = site - sweep.site_starts[person], sweep.directions[site], sweep.nodes
    tilted, loadings, weight = sweep.tilted[place], sweep.loadings, sweep.weights[person]
    m, s = look_along(sweep.space, loadings, normal, direction, sweep.link)
    sweep.sharpest = max(sweep.sharpest, 1 / s)
    own = (person - sweep.first) * sweep.size
    for answer in range(sweep.answer_starts[site], sweep.answer_starts[site + 1]):
        row = sweep.rows[answer]
        for node in range(tilted.first, tilted.stop, WIDTH):
            share = load(sweep.posteriors, place * nodes + node) * (weight * tilted.share)
            store(sweep.counts, row * nodes + node, load(sweep.counts, row * nodes + node) + share)
        slots = sweep.slots + row * (sweep.widest + sweep.others)
        scores = sweep.scores + row * (1 + sweep.others) * nodes
        plain, leaning = _means(sweep, place, scores, m)
        # A slope's score is that of the logit times its ability, which follows η by regression.
        for number in range(loadings.starts[direction + 1] - loadings.starts[direction]):
            ability, slot = loadings.abilities[loadings.starts[direction] + number], slots[number]
            score = plain * (sweep.origins[ability] + normal[ability])
            score += leaning * sweep.link[ability] / s
            if slot >= 0:
                sweep.gradient[slot] += weight * score
                if sweep.by_person:
                    sweep.gradients[own + slot] += score
        for other in range(sweep.others if sweep.by_person else 0):
            if slots[sweep.widest + other] >= 0:
                mean, _ = _means(sweep, place, scores + (1 + other) * nodes, m)
                sweep.gradients[own + slots[sweep.widest + other]] = mean


@kernel
def _correction(sweep: JointSweep, person: int, normal: Float64s) -> float:
    """The leading error of the approximate log-likelihood (Opper, Paquet and Winther 2013).

    With κ for the sites' standardized cumulants and ρ for their correlation, it is the sum over
    pairs of sites of κ₃·κ₃′·ρ³/3! + κ₄·κ₄′·ρ⁴/4!.
    """
    first, loadings, error = sweep.site_starts[person], sweep.loadings, 0.0
    for place in range(sweep.site_starts[person + 1] - first):
        tilted, direction = sweep.tilted[place], sweep.directions[first + place]
        m, s = look_along(sweep.space, loadings, normal, direction, sweep.link)
        cubes = fourths = ramp(0.0, 0.0)
        for node in range(tilted.first, tilted.stop, WIDTH):
            apart = _nodes_from(sweep, node) - m
            cube = load(sweep.posteriors, place * sweep.nodes + node) * apart * apart * apart
            cubes, fourths = cubes + cube, fourths + cube * apart
        tilted.third = total(cubes) * tilted.share / s**3
        tilted.fourth = (total(fourths) * tilted.share - 3 * s * s) / s**4
        for earlier in range(place):
            other, own = sweep.tilted[earlier], sweep.directions[first + earlier]
            covariance = 0.0
            for number in range(loadings.starts[own], loadings.starts[own + 1]):
                covariance += loadings.sizes[number] * sweep.link[loadings.abilities[number]]
            error += tilted.third * other.third * covariance**3 / 6
            error += tilted.fourth * other.fourth * covariance**4 / 24
    return error


@entry
def expect_jointly(sweep: JointSweep) -> None:
    """The E step."""
    size = (sweep.space.measure_count + 1) * sweep.space.stride
    for person in range(sweep.first, sweep.stop):
        normal = sweep.normals + (person - sweep.first) * size
        sweep.log_likelihood += sweep.weights[person] * _propagate(sweep, person, normal)
        if sweep.corrects:
            sweep.log_likelihood += sweep.weights[person] * _correction(sweep, person, normal)
        for site in range(sweep.site_starts[person], sweep.site_starts[person + 1]):
            _count(sweep, person, site, normal)


@entry
def propagate_all(sweep: JointSweep) -> None:
    """Find each person's posterior, and count nothing."""
    size = (sweep.space.measure_count + 1) * sweep.space.stride
    for person in range(sweep.first, sweep.stop):
        _propagate(sweep, person, sweep.normals + (person - sweep.first) * size)
