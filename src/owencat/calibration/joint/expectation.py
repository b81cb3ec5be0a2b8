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


class Tilted(Struct):
    """What was found at one of a person's sites when its term was last renewed."""

    cavity: Inline[Term]
    first: int  # the nodes that hold the posterior
    stop: int
    share: float  # what makes their weights sum to 1
    constant: float  # the logarithm of the factor that makes the term match the answers' mass


class Crowd(Struct):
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
    log_likelihood: float
    sharpest: float  # the highest precision of any site's posterior


@inline
def _log_mass(before: tuple[float, float], after: tuple[float, float]) -> float:
    """The log of the integral of a normal distribution times the term that changes it so."""
    (m, s), (new_m, new_s) = before, after
    return 0.5 * (math.log(new_s / s) + new_m * new_m / new_s - m * m / s)


@inline
def _tilt(crowd: Crowd, place: int, precision: float, pull: float) -> tuple[float, float, float]:
    """The mean, variance and log mass of a site's likelihood times this cavity."""
    tilted, mean, nodes = crowd.tilted[place], pull / precision, crowd.nodes
    likelihood, posterior = crowd.likelihoods + place * nodes, crowd.posteriors + place * nodes
    highest = ramp(-math.inf, 0.0)
    for node in range(0, nodes, WIDTH):
        apart = ramp(crowd.start + node * crowd.step - mean, crowd.step)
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
        weight, eta = exp(load(posterior, node) - peak), _nodes_from(crowd, node)
        store(posterior, node, weight)
        mass += weight
        moment += weight * eta
        square += weight * eta * eta
    share = 1 / total(mass)
    tilted.first, tilted.stop, tilted.share, m = first, stop, share, total(moment) * share
    s = max(total(square) * share - m * m, crowd.step**2 / 16)
    return m, s, peak + 0.5 * math.log(precision / (2 * math.pi) * (crowd.step / share) ** 2)


@inline
def _nodes_from(crowd: Crowd, node: int) -> Vector:
    return ramp(crowd.start + node * crowd.step, crowd.step)


@kernel
def _begin(crowd: Crowd, person: int, normal: Float64s) -> float:
    """Sum each site's curves, and put the old terms on the prior. Returns the log of their mass."""
    space, first, logged = crowd.space, crowd.site_starts[person], 0.0
    size = (space.measure_count + 1) * space.stride
    copy_normal(space, crowd.priors + crowd.cohorts[person] * size, normal)
    for site in range(first, crowd.site_starts[person + 1]):
        for node in range(0, crowd.nodes, WIDTH):
            summed = ramp(0.0, 0.0)
            for answer in range(crowd.answer_starts[site], crowd.answer_starts[site + 1]):
                summed += load(crowd.logs, crowd.rows[answer] * crowd.nodes + node)
            store(crowd.likelihoods, (site - first) * crowd.nodes + node, summed)
        term = crowd.terms[site]
        m, s = look_along(space, crowd.loadings, normal, crowd.directions[site], crowd.link)
        if term.precision * s < -0.5:  # It could leave no distribution, before the rest are in.
            term.precision = term.pull = 0.0
        new_s = 1 / (1 / s + term.precision)
        after = (m / s + term.pull) * new_s, new_s
        follow(space, normal, crowd.link, (m, s), after)
        logged += _log_mass((m, s), after)
    return logged


@kernel
def _propagate(crowd: Crowd, person: int, normal: Float64s) -> float:
    """Find the person's posterior, and return the log of their marginal likelihood."""
    first, stop = crowd.site_starts[person], crowd.site_starts[person + 1]
    logged = _begin(crowd, person, normal)
    for sweep in range(_MOST_SWEEPS):
        renewed = False
        for site in range(first, stop):
            tilted, term, direction = (
                crowd.tilted[site - first],
                crowd.terms[site],
                crowd.directions[site],
            )
            m, s = look_along(crowd.space, crowd.loadings, normal, direction, crowd.link)
            precision, pull = cavity_of(term, m, s)
            if sweep and distance(tilted.cavity, precision, pull, m, s) < _SETTLED:
                continue
            new_m, new_s, mass = _tilt(crowd, site - first, precision, pull)
            tilted.cavity.precision, tilted.cavity.pull = precision, pull
            tilted.constant = mass - _log_mass((pull / precision, 1 / precision), (new_m, new_s))
            term.precision += 1 / new_s - 1 / s
            term.pull += new_m / new_s - m / s
            follow(crowd.space, normal, crowd.link, (m, s), (new_m, new_s))
            logged += _log_mass((m, s), (new_m, new_s))
            renewed = True
        if not renewed:
            break
    for place in range(stop - first):
        logged += crowd.tilted[place].constant
    return logged


@inline
def _means(crowd: Crowd, place: int, score: Float64s, m: float) -> tuple[float, float]:
    """The posterior mean of a score at one site, and of that score times η − m."""
    tilted, posterior = crowd.tilted[place], crowd.posteriors + place * crowd.nodes
    plain = leaning = ramp(0.0, 0.0)
    for node in range(tilted.first, tilted.stop, WIDTH):
        product = load(posterior, node) * load(score, node)
        plain += product
        leaning += product * (_nodes_from(crowd, node) - m)
    return total(plain) * tilted.share, total(leaning) * tilted.share


@kernel
def _count(crowd: Crowd, person: int, site: int, normal: Float64s) -> None:
    """Add one site to the counts and the gradients."""
    place, direction, nodes = site - crowd.site_starts[person], crowd.directions[site], crowd.nodes
    tilted, loadings, weight = crowd.tilted[place], crowd.loadings, crowd.weights[person]
    m, s = look_along(crowd.space, loadings, normal, direction, crowd.link)
    crowd.sharpest = max(crowd.sharpest, 1 / s)
    own = (person - crowd.first) * crowd.size
    for answer in range(crowd.answer_starts[site], crowd.answer_starts[site + 1]):
        row = crowd.rows[answer]
        for node in range(tilted.first, tilted.stop, WIDTH):
            share = load(crowd.posteriors, place * nodes + node) * (weight * tilted.share)
            store(crowd.counts, row * nodes + node, load(crowd.counts, row * nodes + node) + share)
        slots = crowd.slots + row * (crowd.widest + crowd.others)
        scores = crowd.scores + row * (1 + crowd.others) * nodes
        plain, leaning = _means(crowd, place, scores, m)
        # A slope's score is that of the logit times its ability, which follows η by regression.
        for number in range(loadings.starts[direction + 1] - loadings.starts[direction]):
            ability, slot = loadings.abilities[loadings.starts[direction] + number], slots[number]
            score = plain * (crowd.origins[ability] + normal[ability])
            score += leaning * crowd.link[ability] / s
            if slot >= 0:
                crowd.gradient[slot] += weight * score
                if crowd.by_person:
                    crowd.gradients[own + slot] += score
        for other in range(crowd.others if crowd.by_person else 0):
            if slots[crowd.widest + other] >= 0:
                mean, _ = _means(crowd, place, scores + (1 + other) * nodes, m)
                crowd.gradients[own + slots[crowd.widest + other]] = mean


@entry
def expect_jointly(crowd: Crowd) -> None:
    """The E step."""
    size = (crowd.space.measure_count + 1) * crowd.space.stride
    for person in range(crowd.first, crowd.stop):
        normal = crowd.normals + (person - crowd.first) * size
        crowd.log_likelihood += crowd.weights[person] * _propagate(crowd, person, normal)
        for site in range(crowd.site_starts[person], crowd.site_starts[person + 1]):
            _count(crowd, person, site, normal)
