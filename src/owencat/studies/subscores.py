"""Whether each subscore of a battery adds anything to the total, by Haberman's (2008) method.

An ability can be predicted from its own subscore, from the total, or from both. Each predictor has
a proportional reduction in mean squared error (PRMSE), which is its squared correlation with the
ability. A subscore adds value if its PRMSE is higher than the total's.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from owencat.cat.design import Design, Scoring
from owencat.cat.engine import Scorer
from owencat.cat.joint.plan import composite_shares
from owencat.cat.records import SCORE, SIMULATE
from owencat.cat.responses import Responses
from owencat.cat.sampling import pick_people, responses_of
from owencat.common.arrays import Floats
from owencat.common.display import Table, for_json, for_notebook
from owencat.common.errors import InputError, some
from owencat.studies.agreement import MOST_PEOPLE, scored_answers
from owencat.studies.runner import run_study
from owencat.studies.study import Study
from owencat.studies.tasks import Task

_MOST_RETESTED, _MOST_BY_PYTHON = 5000, 500
_FEWEST_PEOPLE, _FEW_PEOPLE = 10, 200
_NAMES_SHOWN = 8


class Prmse(NamedTuple):
    """The share of each ability's variance that is predicted in each of three ways."""

    own: Floats
    """From the ability's own items. This is the subscore's reliability."""
    total: Floats
    """From the total."""
    augmented: Floats
    """From the best weighted sum of the two."""


@dataclass(frozen=True, eq=False, repr=False)
class Subscores:
    """What `subscores` found. Arrays are in the order of `dimensions`."""

    dimensions: tuple[str, ...]
    """The names of the abilities."""
    estimated: Prmse
    """The PRMSEs that follow from the subscores' reliabilities and correlations."""
    true: Prmse | None
    """In a simulation: the squared correlations of the three scores with the true abilities."""
    own: Floats
    """People × abilities: the scores from each ability's own items. Without such items, that is
    the prior's mean, and someone with no answers at all has NaN."""
    augmented: Floats
    """People × abilities: Haberman's augmented scores, on the scale of theta."""
    of_composite: bool
    """Whether the total has the weights of the design's composite, and not equal ones."""

    @property
    def examinees(self) -> int:
        """How many people have scores."""
        return int(np.count_nonzero(~np.isnan(self.own[:, 0])))

    @property
    def adds_value(self) -> dict[str, bool]:
        """Whether each subscore predicts its ability better than the total does.

        In a simulation, the true abilities settle that.
        """
        own, total, _ = self.true or self.estimated
        return dict(zip(self.dimensions, (own > total).tolist(), strict=True))

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        kinds = {"prmse": self.estimated} | ({"true_prmse": self.true} if self.true else {})
        each = {
            name: {"adds_value": adds}
            | {
                kind: for_json({way: float(own[place]) for way, own in found._asdict().items()})
                for kind, found in kinds.items()
            }
            for place, (name, adds) in enumerate(self.adds_value.items())
        }
        total = "composite" if self.of_composite else "mean"
        return {"examinees": self.examinees, "total": total, "by_dimension": each}

    def tables(self) -> list[Table]:
        """One table, with a row for each ability."""
        header = ["", "Adds value", "Own items", "Total", "Augmented"]
        columns = [*self.estimated, *(self.true or ())]
        total = "weighted as in the composite" if self.of_composite else "weighted equally"
        note = (
            "Each figure is the share of an ability's variance that a score predicts (its PRMSE), "
            f"among {self.examinees:,} people. The total is of the own-items scores, {total}. "
            "The augmented score is the best weighted sum of the own-items score and the total."
        )
        if self.true:
            header += [f"{label}, in truth" for label in header[2:]]
            note += " The first three are estimated as for real people, whose truth is unknown."
        rows = [
            [name, "yes" if adds else "no", *(float(column[place]) for column in columns)]
            for place, (name, adds) in enumerate(self.adds_value.items())
        ]
        return [Table("Subscores against the total", header, rows, note)]

    def findings(self) -> list[str]:
        """The outcome, in sentences."""
        idle = [name for name, adds in self.adds_value.items() if not adds]
        if not idle:
            found = "Every subscore adds value: it says more about its ability than the total does."
        elif len(idle) == len(self.dimensions):
            found = (
                "No subscore adds value: the total says at least as much about each ability as "
                "that ability's own items do."
            )
        else:
            found = (
                f"Of the {len(self.dimensions)} subscores, {len(idle)} "
                f"{'adds' if len(idle) == 1 else 'add'} no value: the total says at least as much "
                f"about {some(idle, _NAMES_SHOWN)} as the ability's own items do."
            )
        if self.examinees < _FEW_PEOPLE:
            found += f" With only {self.examinees} people, this is rough."
        return [found]

    def __repr__(self) -> str:
        adding = sum(self.adds_value.values())
        return f"Subscores({adding} of {len(self.dimensions)} add value; {self.examinees:,} people)"

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())


def subscores(study: Study) -> Subscores:
    """Find whether each subscore of a battery says more about its ability than the total does.

    This is Haberman's (2008) comparison. It needs each ability's score from its own items alone,
    because scores that borrow correlate too highly.

    Args:
        study: a simulation, a replay with `trace=True`, or scores with `borrow=False`. Of a
            simulation that borrows and has no trace, up to 5,000 people are tested again.
    """
    if found := subscores_if_possible(study):
        return found
    raise InputError(why_no_subscores(study))


def subscores_if_possible(study: Study) -> Subscores | None:
    """The same, or None where `why_no_subscores` has the reason."""
    if _obstacle(study):
        return None
    rows = study.rows
    if rows.path is None and _are_own_scores(study):
        own = study
    else:
        traced = study if rows.path is not None else _retested(study)
        rows, own = traced.rows, _own_scores(study, scored_answers(traced))
    return _compare_with_total(own, rows.abilities, rows.weights)


def subscores_of_answers(study: Study, responses: Responses) -> Subscores | None:
    """The same from a sample of people's answers, with the bank and the prior of this study."""
    if not has_subscores(study):
        return None
    if len(responses) > MOST_PEOPLE:
        responses = responses_of(responses, pick_people(len(responses), MOST_PEOPLE, study.seed))
    return _compare_with_total(_own_scores(study, responses), None, responses.weights)


def most_retested(engine: Scorer) -> int:
    """How many simulated people it is quick to test again."""
    return _MOST_BY_PYTHON if engine.chooser else _MOST_RETESTED


def has_subscores(study: Study) -> bool:
    """Whether the study is of a whole battery."""
    abilities = study.bank.abilities
    return bool(abilities and abilities.is_battery and len(study.dimensions) > 1)


def why_no_subscores(study: Study) -> str:
    """The reason why a study has given no subscores."""
    return _obstacle(study) or f"subscores need the answers of at least {_FEWEST_PEOPLE} people"


def _obstacle(study: Study) -> str:
    if len(study.dimensions) < 2:
        return "subscores need a study of several abilities"
    if not has_subscores(study):
        return "items here load on several abilities, so no ability has a score of its own items"
    if study.kept is None:
        return "subscores need each person's results, but this study ran with keep=False"
    can_retest = study.kind == "simulate" and study.conditions.keys() <= {"population"}
    if study.kept.path is not None or can_retest or _are_own_scores(study):
        return ""
    if study.kind == "score":
        return (
            "subscores need each ability's score from its own items; score the answers with "
            "borrow=False, scoring by eap and no table of priors"
        )
    return "subscores need the answers that were given; run the study with trace=True"


def _are_own_scores(study: Study) -> bool:
    design = study.design
    return not design.borrow and design.scoring == "eap" and "priors" not in study.conditions


def _retested(study: Study) -> Study:
    """A simulation again, with a trace. If it is small, everyone takes the same test as before."""
    assert study.true_theta is not None
    count = min(len(study), most_retested(study.engine))
    abilities = study.true_theta[pick_people(len(study), count, study.seed)]
    priors = study.engine.priors[None]
    task = Task(SIMULATE, count, priors, study.seed, abilities=abilities, trace=True)
    return run_study(study.engine, task)


def _own_scores(study: Study, answers: Responses) -> Study:
    scoring = {name: getattr(study.design, name) for name in Scoring.model_fields}
    scorer = Scorer(study.bank, Design.of(scoring | {"borrow": False, "scoring": "eap"}))
    return run_study(scorer, Task(SCORE, len(answers), scorer.priors[None], responses=answers))


def _compare_with_total(
    own: Study, truth: Floats | None, weights: Floats | None
) -> Subscores | None:
    """Haberman's method, with each posterior mean s taken as the linear score k·θ + e.

    A posterior with variance v, under a prior with variance σ², has moved the share k = 1 − v/σ² of
    the way from the prior. Its error e then has the variance k·v. Unlike the usual reliability of
    posterior means, this still holds if the people's spread is not the prior's.
    """
    (prior_mean, prior_sd), count = own.engine.priors.T, len(own.dimensions)
    answered, design = own.items > 0, own.design
    weights = answered * (1.0 if weights is None else weights)
    if np.count_nonzero(weights) < _FEWEST_PEOPLE:
        return None
    scores = np.where(np.isnan(own.theta), prior_mean, own.theta)
    variance = np.average(np.where(np.isnan(own.se), prior_sd, own.se) ** 2, 0, weights)
    moved = np.clip(1 - variance / prior_sd**2, 0, 1)
    shares = composite_shares(own.bank, design) if design.composite else np.full(count, 1 / count)
    # The errors of different subscores are independent, so only the diagonal loses anything.
    observed = np.cov(scores.T, aweights=weights, ddof=0)
    true_variance = np.maximum(observed.diagonal() - moved * variance, 0)
    true_scores = np.where(np.eye(count), true_variance, observed)
    centre = np.average(scores, 0, weights)
    augmented, prmses = np.empty_like(scores), np.zeros((3, count))
    for place in range(count):
        predictors = np.array([np.eye(count)[place], shares])
        among, with_truth = predictors @ observed @ predictors.T, predictors @ true_scores[place]
        slopes = np.linalg.pinv(among, rcond=1e-10) @ with_truth
        with np.errstate(invalid="ignore", divide="ignore"):
            explained = np.append(with_truth**2 / among.diagonal(), slopes @ with_truth)
            prmses[:, place] = explained / (true_variance[place] or np.nan)
        predicted = centre[place] + (scores - centre) @ (slopes @ predictors)
        gap = (predicted - prior_mean[place]) / (moved[place] or np.nan)
        augmented[:, place] = prior_mean[place] + gap
    # A subscore that is all error predicts nothing, and chance can take an estimate past 1.
    prmses[0] = np.nan_to_num(prmses[0])
    true = None
    if truth is not None:
        total = np.broadcast_to((scores @ shares)[:, None], scores.shape)
        true = Prmse(*(_r_squared(by, truth, weights) for by in (scores, total, augmented)))
    scores[~answered] = augmented[~answered] = np.nan
    estimated = Prmse(*np.minimum(prmses, 1))
    return Subscores(own.dimensions, estimated, true, scores, augmented, bool(design.composite))


def _r_squared(scores: Floats, truth: Floats, weights: Floats) -> Floats:
    """For each column. It is NaN where the true ability does not vary."""
    x, y = (values - np.average(values, 0, weights) for values in (scores, truth))
    xy, xx, yy = (weights @ product for product in (x * y, x * x, y * y))
    varies, known = np.ptp(scores, axis=0) != 0, np.ptp(truth, axis=0) > 0
    return np.divide(xy**2, xx * yy, out=np.where(known, 0.0, np.nan), where=varies & known)
