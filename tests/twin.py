"""A naive twin of the procedure, straight from the formulas. It imports nothing from owencat.

An item is a dict with a, b (a list of thresholds), c, d and model.
"""

from itertools import pairwise

import mpmath as mp
import numpy as np
from scipy import special

mp.mp.dps = 40


def item(a, b, c=0.0, d=1.0, model="dichotomous"):
    return {"a": a, "b": list(np.atleast_1d(b)), "c": c, "d": d, "model": model}


def ogive_slope(it, metric):
    return it["a"] if metric == "normal" else it["a"] * metric / 1.7


def log_chances(it, metric, theta):
    """ln P of each category, as categories × abilities."""
    theta = np.atleast_1d(np.asarray(theta, dtype=float))
    slope = it["a"] * (1 if metric == "normal" else metric)
    if it["model"] == "nominal":  # Here `slopes` and `intercepts` take the place of a and b.
        logits = metric * (np.outer(it["slopes"], theta) + np.array(it["intercepts"])[:, None])
        return special.log_softmax(logits, axis=0)
    x = slope * (theta - np.array(it["b"])[:, None])
    if it["model"] == "gpcm":
        return special.log_softmax(np.vstack([0 * theta, np.cumsum(x, axis=0)]), axis=0)
    log_f = special.log_ndtr if metric == "normal" else special.log_expit
    span = np.log(it["d"] - it["c"])
    with np.errstate(divide="ignore"):
        rows = [np.logaddexp(np.log(1 - it["d"]), span + log_f(-x[0]))]
        for upper, lower in pairwise(x):
            flip = upper + lower > 0
            big, small = log_f(np.where(flip, -lower, upper)), log_f(np.where(flip, -upper, lower))
            rows.append(big + np.log(-np.expm1(small - big)))
        rows.append(np.logaddexp(np.log(it["c"]), span + log_f(x[-1])))
    return np.array(rows)


def fisher(it, metric, theta):
    step = 1e-5
    slopes = (log_chances(it, metric, theta + step) - log_chances(it, metric, theta - step)) / (
        2 * step
    )
    return (np.exp(log_chances(it, metric, theta)) * slopes**2).sum(axis=0)


def log_likelihood(items, metric, answers, theta):
    return sum(log_chances(it, metric, theta)[x] for it, x in zip(items, answers, strict=True))


def posterior(items, metric, answers, prior=(0, 1), reach=40, points=40_001):
    """The exact posterior's grid and weights, by brute force: one pass finds, one measures."""
    theta = np.linspace(prior[0] - reach, prior[0] + reach, points)
    for _ in range(2):
        grid = theta
        logged = (
            log_likelihood(items, metric, answers, grid) - ((grid - prior[0]) / prior[1]) ** 2 / 2
        )
        held = grid[logged > logged.max() - 40]
        theta = np.linspace(held[0] - 0.01, held[-1] + 0.01, points)
    weights = np.exp(logged - logged.max())
    return grid, weights / weights.sum()


def moments(theta, weights):
    mean = weights @ theta / weights.sum()
    return mean, weights @ (theta - mean) ** 2 / weights.sum()


def eap(*args, **options):
    mean, variance = moments(*posterior(*args, **options))
    return mean, np.sqrt(variance)


def _joint(it, metric, m, v):
    """The prior times each category's curve, as Owen's step models it."""
    z = np.linspace(-14, 14, 4001)
    theta = m + np.sqrt(v) * z
    if it["model"] not in ("gpcm", "nominal"):
        it, metric = {**it, "a": ogive_slope(it, metric)}, "normal"
    prior = np.exp(-z * z / 2)
    return theta, np.exp(log_chances(it, metric, theta)) * prior / prior.sum()


def update(it, metric, answer, m, v):
    if len(it["b"]) > 1:
        theta, joint = _joint(it, metric, m, v)
        return moments(theta, joint[answer])
    a, b, c, d = (mp.mpf(x) for x in (ogive_slope(it, metric), it["b"][0], it["c"], it["d"]))
    spread = 1 / a**2 + v
    z = (b - m) / mp.sqrt(spread)
    chance = c + (d - c) * mp.ncdf(-z) if answer else 1 - d + (d - c) * mp.ncdf(z)
    pull = (d - c) * mp.npdf(z) / chance * (1 if answer else -1)
    return float(m + v / mp.sqrt(spread) * pull), float(v * (1 - v / spread * pull * (pull - z)))


def log_beta(it, metric, m, v, urry=False):
    """Vale & Weiss's eq. 4, or Urry's eq. 15. For more categories, from the expected variance."""
    if len(it["b"]) > 1:
        theta, joint = _joint(it, metric, m, v)
        explained = sum((row @ (theta - m)) ** 2 / row.sum() for row in joint if row.sum() > 0)
        return float(np.log(v / (2 * np.pi * max(explained, 1e-300))))
    spread = 1 / ogive_slope(it, metric) ** 2 + v
    z, span = (it["b"][0] - m) / np.sqrt(spread), it["d"] - it["c"]
    with np.errstate(divide="ignore"):
        right = np.logaddexp(np.log(it["c"] / span), special.log_ndtr(-z))
        wrong = np.logaddexp(np.log((1 - it["d"]) / span), special.log_ndtr(z))
    bonus = np.log1p(it["c"] * special.ndtr(z)) if urry else 0
    return float(np.log(spread / v) + z * z + right + wrong - bonus)


def log_fisher_dichotomous(it, metric, m):
    slope = it["a"] * (1 if metric == "normal" else metric)
    x = slope * (m - it["b"][0])
    density = -x * x / 2 - np.log(2 * np.pi) / 2
    if metric != "normal":
        density = special.log_expit(x) + special.log_expit(-x)
    return float(
        2 * (np.log(slope * (it["d"] - it["c"])) + density) - log_chances(it, metric, m).sum()
    )


def cost(it, metric, rule, m, v):
    """What each rule minimises."""
    if rule == "difficulty":
        return abs(np.mean(it["b"]) - m)
    if rule != "fisher":
        return log_beta(it, metric, m, v, urry=rule == "urry-1971")
    if len(it["b"]) == 1:
        return -log_fisher_dichotomous(it, metric, m)
    return -np.log(max(fisher(it, metric, m)[0], 1e-300))


# Several abilities. An item's `u` is its direction, and its `a` and `b` are along that.


def joint_update(it, metric, answer, mean, covariance):
    m, link = it["u"] @ mean, covariance @ it["u"]
    s = it["u"] @ link
    new_m, new_s = update(it, metric, answer, m, s)
    k = link / s
    return mean + k * (new_m - m), covariance - np.outer(k, k) * (s - new_s)


def expected_fall(it, metric, mean, covariance, weights):
    """Of trace(W·Σ), by averaging the updated matrices over the answers."""
    m, s = it["u"] @ mean, it["u"] @ covariance @ it["u"]
    theta, joint = _joint(it, metric, m, s)
    k = covariance @ it["u"] / s
    left = sum(row.sum() * moments(theta, row)[1] for row in joint if row.sum() > 0)
    return (s - left) * (k @ weights @ k)


def joint_grid(covariance, mean=0.0, points=61, reach=6.0):
    """Abilities on a product grid of the whitened prior, and their weights."""
    z = np.stack(np.meshgrid(*[np.linspace(-reach, reach, points)] * len(covariance)), -1)
    z = z.reshape(-1, len(covariance))
    weights = np.exp(-(z * z).sum(axis=1) / 2)
    return mean + z @ np.linalg.cholesky(covariance).T, weights / weights.sum()


def joint_posterior(items, metric, answers, covariance, mean=0.0, points=61):
    """The exact posterior's means and covariance matrix, for two or three abilities."""
    theta, weights = joint_grid(covariance, mean, points)
    for it, answer in zip(items, answers, strict=True):
        weights = weights * np.exp(log_chances(it, metric, theta @ it["u"])[answer])
    weights /= weights.sum()
    centre = weights @ theta
    return centre, (theta - centre).T * weights @ (theta - centre)
