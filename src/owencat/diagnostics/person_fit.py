"""Person fit: Snijders' lz*, the standardized log-likelihood of a pattern of answers."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy import special

from owencat.cat.bank import Bank
from owencat.cat.constraints import named_items
from owencat.cat.curves import category_starts, log_curves
from owencat.cat.responses import Responses
from owencat.cat.results import Rows
from owencat.common.arrays import Flags, Floats, person_of_each
from owencat.common.errors import InputError
from owencat.diagnostics.posteriors import ratio

FEWEST_ANSWERS = 5
# Theta is rounded to steps of this size, so that curves can be tabulated. lz* allows for error in
# theta, so to first order the rounding does not change it.
_STEP = 0.01
_TABLE_CELLS = 1 << 20


def _terms(bank: Bank, abilities: Floats) -> tuple[list[Floats], list[Floats]]:
    """Tabulate each category's centred ln P and its slope, and each item's moments of the two."""
    logs, slopes = log_curves(bank, abilities)
    chances, firsts = np.exp(logs), category_starts(bank)[:-1]

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(chances * values, firsts, axis=0)

    logs = logs - np.repeat(mean(logs), bank.categories, axis=0)
    powers = [(order - n, n) for order in (2, 3) for n in range(order + 1)]
    return [logs, slopes], [mean(logs**i * slopes**j) for i, j in powers]


def _statistic(bank: Bank, responses: Responses, theta: Floats, unscored: Flags) -> Floats:
    """Four rows of people: Snijders' statistic, its variance and third moment, and spare answers.

    For a battery, `theta` is people × abilities. Given the abilities, their statistics are
    independent, so all four are added up.
    """
    answers, count = responses.long(), len(theta)
    people, theta = person_of_each(answers.lengths), theta.ravel()
    if bank.abilities:
        people = people * len(bank.abilities) + bank.abilities.home_of[answers.items]
    kept = ~unscored[answers.items] & np.isfinite(theta)[people]
    people, items, scores = people[kept], answers.items[kept], answers.scores[kept]
    step = _STEP / max(float(np.median(np.abs(bank.a))), _STEP)
    levels, level_of = np.unique(np.round(np.nan_to_num(theta) / step), return_inverse=True)
    answered = np.bincount(items, minlength=len(bank)) > 0
    used, items = np.flatnonzero(answered), (np.cumsum(answered) - 1)[items]
    sums, size = np.zeros((9, len(theta))), max(_TABLE_CELLS // len(levels), 1)
    for start in range(0, len(used), size):
        part, own = bank.subset(used[start : start + size]), items // size == start // size
        whose, item = people[own], items[own] - start
        by_item = item * len(levels) + level_of[whose]
        by_score = (category_starts(part)[item] + scores[own]) * len(levels) + level_of[whose]
        observed, moments = _terms(part, levels * step)
        for row, table in enumerate(observed + moments):
            values = table.take(by_score if row < len(observed) else by_item)
            sums[row] += np.bincount(whose, values, len(theta))
    # In Snijders' terms, w is the centred log-likelihood and s is its slope in theta. The longer
    # names are the sums of their second and third moments.
    w, s, ww, ws, ss, www, wws, wss, sss = sums.reshape(9, count, -1)
    k = np.nan_to_num(ratio(ws, ss))
    third = www - 3 * k * wws + 3 * k**2 * wss - k**3 * sss
    # Each ability's estimate uses up one answer.
    spare = np.maximum(np.bincount(people, minlength=len(theta)) - 1, 0).reshape(count, -1)
    return np.asarray(np.sum([w - k * s, ww - k * ws, third, spare], axis=2))


def lz_star(
    bank: Bank, responses: Responses, thetas: list[Floats], unscored: Flags
) -> tuple[Floats, Floats]:
    """Each person's lz*, and the chance of one so low. NaN with too few answers to tell.

    The statistic is averaged over `thetas`. The chance comes from a gamma curve with the
    statistic's own skew. The normal curve would give too many false alarms in the tail.
    """
    figures = [_statistic(bank, responses, theta, unscored) for theta in thetas]
    statistic, variance, third, spare = np.mean(figures, axis=0)
    testable = (spare >= FEWEST_ANSWERS - 1) & (variance > 1e-6)
    sd = np.sqrt(np.where(testable, variance, np.nan))
    lz, skew = statistic / sd, third / sd**3
    shape = 4 / np.minimum(skew, -1e-3) ** 2
    return lz, special.gammaincc(shape, np.maximum(shape - lz * np.sqrt(shape), 0))


def _check_possible(rows: Rows) -> None:
    if (abilities := rows.bank.abilities) is None:
        return
    if not abilities.is_battery:
        raise InputError(
            "person fit needs each item to measure one ability, but this bank has items that load "
            "on several. Score it without person fit"
        )
    if rows.scoring.scoring == "ml":
        raise InputError(
            "person fit on several abilities cannot use ml scores, which have no finite value for "
            "someone with all of an ability's answers right or wrong. Score with eap or wle"
        )


def with_person_fit(rows: Rows, everyone: Responses) -> Rows:
    """Add person_fit and person_fit_p to `rows`, which are some of the people in `everyone`."""
    _check_possible(rows)
    own = everyone.part(rows.first, rows.first + len(rows))
    unscored = named_items(rows.bank, rows.scoring.pretest)
    theta, se = rows.scores["theta"], rows.scores["se"]
    # At the estimate itself the statistic is a little too high, and over a battery's short scales
    # that adds up. Averaging over the estimate's error removes it.
    thetas = [theta - se, theta + se] if rows.bank.abilities else [theta]
    lz, p = lz_star(rows.bank, own, thetas, unscored)
    columns = pl.DataFrame({"person_fit": lz, "person_fit_p": p}).fill_nan(None)
    if rows.people is not None:
        columns = columns.hstack(rows.people.drop(columns.columns, strict=False))
    return replace(rows, people=columns)
