"""Made-up items, answers and the statistics as the books give them. Nothing is from the product."""

from itertools import product

import numpy as np

GRID = np.linspace(-6, 6, 121)
PRIOR = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()


def made_up(model, count, seed=0):
    """The arguments of a Bank, at D = 1."""
    rng = np.random.default_rng(seed)
    a = np.ones(count) if model == "rasch" else rng.lognormal(0.2, 0.25, count)
    b = rng.normal(size=(count, 1))
    items = {"a": a, "b": b, "c": np.full(count, 0.2 * (model == "3pl")), "metric": 1}
    return items | {"b": b + np.array([-1, 0, 1]), "model": model} if model[0] == "g" else items


def chances(items, theta):
    """People × items × categories."""
    logits = items["a"][:, None] * (np.asarray(theta)[:, None, None] - items["b"])
    if items.get("model") == "gpcm":
        odds = np.exp(np.cumsum(np.insert(logits, 0, 0, axis=2), axis=2))
        return odds / odds.sum(axis=2, keepdims=True)
    floor = items["c"][:, None]
    return -np.diff(floor + (1 - floor) / (1 + np.exp(-logits)), axis=2, prepend=1, append=0)


def answers(items, theta, rng):
    below = np.cumsum(chances(items, theta), axis=2)[:, :, :-1]
    return (rng.random((*below.shape[:2], 1)) > below).sum(axis=2)


def tailored(items, theta, scores, length, rng, start=0.0):
    """The scores with −1 but for the items that a noisy staircase reaches."""
    level, logs = np.zeros(len(theta)) + start, np.full_like(scores, -1)
    people = np.arange(len(theta))
    middle = (items["b"].shape[1]) / 2
    for step in range(length):
        distance = np.abs(items["b"].mean(axis=1) - level[:, None]) + 0.3 * rng.random(logs.shape)
        item = np.where(logs < 0, distance, np.inf).argmin(axis=1)
        logs[people, item] = scores[people, item]
        level += (scores[people, item] - middle) / middle * 1.5 / (step + 1.5)
    return logs


def posterior(items, scores):
    """People × GRID."""
    table = np.log(chances(items, GRID))
    logs = sum(np.where(x >= 0, table[:, item, x], 0) for item, x in enumerate(scores.T)).T
    mass = np.exp(logs) * PRIOR
    return mass / mass.sum(axis=1, keepdims=True)


def log_marginals(items, scores, sd=1, nodes=121):
    """The logarithm of each pattern's chance in a population of N(0, sd)."""
    z = np.linspace(-7, 7, nodes)
    table = chances(items, sd * z)
    likelihood = np.ones((nodes, len(scores)))
    for item, given in enumerate(scores.T):
        likelihood *= np.where(given >= 0, table[:, item, given], 1)
    return np.log(np.average(likelihood, axis=0, weights=np.exp(-(z**2) / 2)))


def derivatives(function, point, step=1e-3):
    """The gradient and the Hessian, by central differences."""
    nudges = step * np.eye(len(point))

    def gradient(at):
        return np.array([function(at + n) - function(at - n) for n in nudges]) / (2 * step)

    bends = [gradient(point + n) - gradient(point - n) for n in nudges]
    return gradient(point), np.array(bends) / (2 * step)


def s_x2(items, scores, item):
    """By listing every pattern, and with no pooling: the statistic and its cells' df."""
    table = chances(items, GRID)
    count, size = table.shape[1:]
    joint, observed = np.zeros((2, count * (size - 1) + 1, size))
    for pattern in product(range(size), repeat=count):
        joint[sum(pattern), pattern[item]] += PRIOR @ table[:, range(count), pattern].prod(axis=1)
    np.add.at(observed, (scores.sum(axis=1), scores[:, item]), 1)
    expected = joint / joint.sum(axis=1, keepdims=True) * observed.sum(axis=1, keepdims=True)
    possible = joint > 0
    assert expected[possible].min() > 1
    chi2 = ((observed - expected)[possible] ** 2 / expected[possible]).sum()
    return chi2, possible.sum() - len(joint)


def mantel_haenszel(answers, focal, strata):
    """Holland and Thayer's χ², ETS's delta, and its SE by Robins, Breslow and Greenland."""
    top = bottom = excess = variance = first = middle = last = 0
    for stratum in np.unique(strata):
        right, own = answers[strata == stratum] == 1, focal[strata == stratum]
        a, b, c, d = ((g & x).sum() for g in (~own, own) for x in (right, ~right))
        n = a + b + c + d
        p, q, r, s = (a + d) / n, (b + c) / n, a * d / n, b * c / n
        top, bottom = top + r, bottom + s
        first, middle, last = first + p * r, middle + p * s + q * r, last + q * s
        excess += a - (a + b) * (a + c) / n
        variance += (a + b) * (c + d) * (a + c) * (b + d) / (n**2 * max(n - 1, 1))
    se = np.sqrt((first / top**2 + middle / (top * bottom) + last / bottom**2) / 2)
    return max(abs(excess) - 0.5, 0) ** 2 / variance, -2.35 * np.log(top / bottom), 2.35 * se


def liu_agresti(first, second):
    """From two groups' strata × scores: the log of the cumulative odds ratio, and its variance."""
    strata = [
        (sum(one), sum(other), np.cumsum(one)[:-1], np.cumsum(other)[:-1])
        for one, other in zip(first, second, strict=True)
    ]
    top = sum(x @ (m - y) / (n + m) for n, m, x, y in strata)
    bottom = sum((n - x) @ y / (n + m) for n, m, x, y in strata)
    odds, total = top / bottom, 0
    for n, m, x, y in strata:
        for pair in product(range(len(x)), repeat=2):
            j, s = sorted(pair)
            one = odds * (n - x[s]) * y[j] / n * (1 + (odds - 1) * y[s] / m)
            other = x[j] * (m - y[s]) / m * (odds - (odds - 1) * x[s] / n)
            total += n * m / (n + m) ** 2 * (one + other)
    return np.log(odds), total / (odds * bottom) ** 2


def snijders(items, pattern, theta):
    """lz* of right and wrong answers, at the posterior mode under N(0, 1)."""
    p, after = chances(items, [theta, theta + 1e-6])[:, :, 1]
    slope = (after - p) / 1e-6
    weights, r = np.log(p / (1 - p)), slope / (p * (1 - p))
    k = (slope @ weights) / (slope @ r)
    return ((pattern - p) @ weights - k * theta) / np.sqrt((weights - k * r) ** 2 @ (p * (1 - p)))
