"""Whether each subscore of a battery adds anything to the total, by Haberman's (2008) method.

An ability can be predicted from its own subscore, from the total, or from both. Each predictor has
a proportional reduction in mean squared error (PRMSE), which is its squared correlation with the
ability. A subscore adds value if its PRMSE is higher than the total's.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from owencat.cat.design import Design
from owencat.cat.engine import Scorer
from owencat.cat.joint.plan import composite_shares
from owencat.cat.records import SCORE, SIMULATE
from owencat.cat.responses import Responses
from owencat.cat.sampling import pick_people, responses_of
from owencat.common.arrays import Floats
from owencat.common.display import Table, for_json, for_notebook
from owencat.common.errors import some
from owencat.studies.agreement import scored_answers
from owencat.studies.posterior_means import fitted_posteriors
from owencat.studies.runner import run_study
from owencat.studies.study import Study
from owencat.studies.tasks import Task

MOST_SAMPLED = 5000
_MOST_BY_PYTHON = 500
_FEWEST_PEOPLE, _FEW_PEOPLE = 30, 200
# With fewer on average, real answers cannot tell a subscore's error from its ability.
_FEWEST_ITEMS, _FEWEST_RATINGS = 2.5, 2
_NAMES_SHOWN = 8
_VERDICTS = {True: "yes", False: "no", None: None}


class Prmse(NamedTuple):
    """The share of an ability's variance that each of three scores predicts."""

    own: float
    """The score from the ability's own items. This is that subscore's reliability."""
    total: float
    """The total."""
    augmented: float
    """The best weighted sum of the two."""

    @property
    def adds_value(self) -> bool | None:
        """Whether the subscore predicts its ability better than the total, if that is known."""
        return None if np.isnan(self.own) else self.own > self.total


@dataclass(frozen=True, eq=False, repr=False)
class Subscores:
    """What `subscores` found."""

    prmse: dict[str, Prmse]
    """By ability. The figures are NaN for one that had too few items to be judged."""
    own: Floats
    """People × abilities: the scores from each ability's own items. Without such items, that is
    the prior's mean. Someone with no answers at all has NaN."""
    augmented: Floats
    """People × abilities: Haberman's augmented scores, on the scale of theta."""
    of_composite: bool
    """Whether the total has the weights of the design's composite, and not equal ones."""
    simulated: bool
    """Whether the figures come from the true abilities. Otherwise they are estimates."""

    @property
    def examinees(self) -> int:
        """How many people have scores."""
        return int(np.count_nonzero(~np.isnan(self.own[:, 0])))

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        return {
            "examinees": self.examinees,
            "total": "composite" if self.of_composite else "mean",
            "by_dimension": {
                name: {"adds_value": found.adds_value, "prmse": for_json(found._asdict())}
                for name, found in self.prmse.items()
            },
        }

    def tables(self) -> list[Table]:
        """One table, with a row for each ability."""
        header = ["", "Own items", "Total", "Augmented", "Subscore adds value"]
        rows = [[name, *found, _VERDICTS[found.adds_value]] for name, found in self.prmse.items()]
        note = (
            "Each figure is the share of an ability's variance that a score predicts (its PRMSE), "
            f"{'measured on' if self.simulated else 'estimated from'} {self.examinees:,} people. "
            "The total is the mean of the own-items scores"
            f"{', weighted as in the composite' * self.of_composite}. The augmented score is the "
            "best weighted sum of the own-items score and the total."
        )
        return [Table("Subscores against the total", header, rows, note)]

    def findings(self) -> list[str]:
        """The outcome, in sentences."""
        known = [name for name, shares in self.prmse.items() if shares.adds_value is not None]
        idle = [name for name in known if not self.prmse[name].adds_value]
        if not idle:
            text = "Every subscore adds value: it says more about its ability than the total does."
        elif len(idle) == len(known):
            text = (
                "No subscore adds value: the total says at least as much about each ability as "
                "that ability's own items do."
            )
        else:
            text = (
                f"These add no value as subscores: {some(idle, _NAMES_SHOWN)}. The total says at "
                "least as much about each of those abilities as its own items do."
            )
        if self.examinees < _FEW_PEOPLE:
            text += f" With only {self.examinees} people, this is rough."
        if not (unknown := [name for name in self.prmse if name not in known]):
            return [text]
        lacking = f"Too few items were answered to judge the subscores of {some(unknown)}."
        return [f"{lacking} Of the rest, {text[0].lower()}{text[1:]}" if known else lacking]

    def __repr__(self) -> str:
        adding = sum(bool(found.adds_value) for found in self.prmse.values())
        return f"Subscores({adding} of {len(self.prmse)} add value; {self.examinees:,} people)"

    def _repr_html_(self) -> str:
        return for_notebook(self.findings(), self.tables())


def has_subscores(study: Study) -> bool:
    """Whether the study is of a whole battery."""
    abilities = study.bank.abilities
    return bool(abilities and abilities.is_battery and len(study.dimensions) > 1)


def most_retested(engine: Scorer) -> int:
    """How many simulated people it is quick to test again."""
    return _MOST_BY_PYTHON if engine.runs_python else MOST_SAMPLED


def why_no_subscores(study: Study, responses: Responses | None = None) -> str:
    """The reason why `measure_subscores` has given None."""
    too_few = f"subscores need at least {_FEWEST_PEOPLE} people, who differ in each ability"
    return _obstacle(study, responses) or too_few


def _obstacle(study: Study, responses: Responses | None) -> str:
    if len(study.dimensions) < 2:
        return "subscores need a study of several abilities"
    if not has_subscores(study):
        return "items here load on several abilities, so no ability has a score of its own items"
    if study.kind == "score":
        return "subscores need the answers: use subscores(study, responses)" * (responses is None)
    if responses is not None:
        return f"responses go with a study from score, and this one is from {study.kind}"
    if study.kept is None:
        return "subscores need each person's results, but this study ran with keep=False"
    can_retest = study.kind == "simulate" and study.conditions.keys() <= {"population"}
    if study.kept.path is None and not can_retest:
        return "subscores need the answers that were given; run the study with trace=True"
    return ""


def measure_subscores(
    study: Study, responses: Responses | None = None, most: int | None = None
) -> Subscores | None:
    """Hold each subscore against the total. Of `responses`, at most `most` people are used."""
    if _obstacle(study, responses):
        return None
    if responses is not None:
        if most and len(responses) > most:
            responses = responses_of(responses, pick_people(len(responses), most, study.seed))
        return _against_total(study, responses, responses.weights, None)
    study = _retested(study) if study.rows.path is None else study
    return _against_total(study, scored_answers(study), study.rows.weights, study.true_theta)


def _retested(study: Study) -> Study:
    """A simulation again, with a trace. If it is small, everyone takes the same test as before."""
    assert study.true_theta is not None
    count = min(len(study), most_retested(study.engine))
    abilities = study.true_theta[pick_people(len(study), count, study.seed)]
    priors = study.engine.priors[None]
    task = Task(SIMULATE, count, priors, study.seed, abilities=abilities, trace=True)
    return run_study(study.engine, task)


def _against_total(
    study: Study, answers: Responses, given_weights: Floats | None, truth: Floats | None
) -> Subscores | None:
    bank, design, count = study.bank, study.design, len(study.dimensions)
    kept = {name: getattr(design, name) for name in ("prior", "dimension_priors", "pretest")}
    # Scores that borrow correlate too highly, so each ability is scored from its own items.
    scorer = Scorer(bank, Design.of(kept | {"borrow": False}))
    own = run_study(scorer, Task(SCORE, len(answers), scorer.priors[None], responses=answers))
    weights: Floats = np.where(own.items > 0, 1.0 if given_weights is None else given_weights, 0.0)
    if np.count_nonzero(weights) < _FEWEST_PEOPLE:
        return None
    lengths = np.average(own.rows.scores["items"], 0, weights)
    fewest = _FEWEST_RATINGS if bank.categories.min() > 2 else _FEWEST_ITEMS
    measurable = lengths >= (fewest if truth is None else 0)
    if truth is None:
        truth, unexplained = fitted_posteriors(scorer, answers, weights)
    elif np.ptp(truth, axis=0).all():
        unexplained = np.zeros(count)
    else:
        return None
    scores = np.where(np.isnan(own.theta), scorer.priors[:, 0], own.theta)
    shares = composite_shares(bank, design) if design.composite else np.full(count, 1 / count)
    prmse, augmented, total = {}, np.full_like(scores, np.nan), scores @ shares
    for place, name in enumerate(study.dimensions):
        prmse[name] = Prmse(np.nan, np.nan, np.nan)
        if measurable[place] and np.ptp(scores[weights > 0, place]):
            columns = np.column_stack([scores[:, place], total, truth[:, place]])
            prmse[name], augmented[:, place] = _regress(columns, weights, unexplained[place])
    scores[own.items == 0] = augmented[own.items == 0] = np.nan
    return Subscores(prmse, scores, augmented, bool(design.composite), study.kind == "simulate")


def _regress(columns: Floats, weights: Floats, unexplained: float) -> tuple[Prmse, Floats]:
    """Regress the last column on the other two. The ability has `unexplained` more variance."""
    means, covariance = np.average(columns, 0, weights), np.cov(columns.T, aweights=weights, ddof=0)
    among, with_ability = covariance[:2, :2], covariance[:2, 2]
    # The total may be this very subscore, if the composite has no other part.
    slopes = np.linalg.pinv(among, rcond=1e-10) @ with_ability
    alone = with_ability**2 / np.maximum(among.diagonal(), np.finfo(float).tiny)
    shares = np.append(alone, slopes @ with_ability) / (covariance[2, 2] + unexplained)
    return Prmse(*shares.tolist()), means[2] + (columns[:, :2] - means[:2]) @ slopes
