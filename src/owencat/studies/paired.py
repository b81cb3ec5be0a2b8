"""A simulation's statistics and their Monte Carlo errors, alone and paired with another's."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from owencat.cat.abilities import COMPOSITE
from owencat.cat.sampling import pick_people
from owencat.common.arrays import Floats
from owencat.studies.profile import STATISTICS, Profile
from owencat.studies.ranking import CRITERIA, ComparedTest, Estimate, composite_of
from owencat.studies.spool import Spool
from owencat.studies.study import Study

_PEOPLE_FOR_ERRORS = 20_000
_AVERAGED = ("validity", "rmse", "bias", "se", "coverage")


class _Spread:
    """The mean and the variance of values that come in batches."""

    def __init__(self) -> None:
        self.count, self.mean, self._squares = 0, math.nan, 0.0
        # Sums are taken about the first value, so that equal values have no variance at all.
        self._origin = self._shift = 0.0

    def add(self, values: Floats) -> None:
        if not len(values):
            return
        self._origin = self._origin if self.count else float(values[0])
        values = values - self._origin
        mean, before = float(values.mean()), self.count
        self.count += len(values)
        gap, share = mean - self._shift, len(values) / self.count
        self._squares += float(((values - mean) ** 2).sum()) + gap * gap * before * share
        self._shift += gap * share
        self.mean = self._origin + self._shift

    def standardized(self, values: Floats) -> Floats:
        return (values - self.mean) / math.sqrt(
            self._squares / self.count if self._squares else math.nan
        )

    @property
    def error(self) -> float:
        """Of the mean."""
        return math.sqrt(self._squares / (self.count - 1 or math.nan) / self.count)


class Statistics:
    """The statistics of one ability, and each person's influence on them, for the delta method."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self._spreads: dict[str, _Spread] = defaultdict(_Spread)
        lengths = products = 0.0
        with np.errstate(invalid="ignore"):
            for people in spool:
                lengths += int(people["items"].sum())
                scored = ~np.isnan(people["theta"])
                for name in people.dtype.names or ():
                    self._spreads[name].add(people[name][scored])
            for people in spool:
                scored = ~np.isnan(people["theta"])
                products += float(np.multiply(*self._standardized(people))[scored].sum())
        values = {name: spread.mean for name, spread in self._spreads.items()}
        self._scored = self._spreads["items"].count or math.nan
        values["rmse"], values["validity"] = math.sqrt(values["rmse"]), products / self._scored
        # A test without items has no score, but it has a length.
        values["items"] = lengths / spool.people
        self.values = {name: values[name] for name in STATISTICS if name in values}

    def _standardized(self, people: np.ndarray) -> tuple[Floats, Floats]:
        truth, theta = (
            self._spreads[name].standardized(people[name]) for name in ("truth", "theta")
        )
        return truth, theta

    def influences(self) -> Iterator[dict[str, Floats]]:
        """For each batch of the spool's people."""
        for people in self.spool:
            x, y = self._standardized(people)
            found = {name: people[name] - own.mean for name, own in self._spreads.items()}
            found["rmse"] /= 2 * self.values["rmse"] or 1
            found["validity"] = x * y - self.values["validity"] * (x * x + y * y) / 2
            scored, share = ~np.isnan(people["theta"]), self._scored / self.spool.people
            found = {name: np.where(scored, found[name] / share, 0.0) for name in self.values}
            yield found | {"items": people["items"].astype(np.float64)}


class JointStatistics:
    """The same for several abilities: the averages of theirs, the length, and any decisions."""

    def __init__(self, spool: Spool, study: Study) -> None:
        self.spool, self.composite = spool, composite_of(study)
        self.measures = {name: Statistics(own) for name, own in spool.measures.items()}
        self._abilities = [self.measures[name] for name in study.dimensions]
        self._decided = self.measures[COMPOSITE] if study.design.cuts else None
        self.values = {"items": sum(int(people["items"].sum()) for people in spool) / spool.people}
        for key in _AVERAGED:
            self.values[key] = float(np.mean([own.values[key] for own in self._abilities]))
        if self._decided:
            self.values["accuracy"] = self._decided.values["accuracy"]

    def influences(self) -> Iterator[dict[str, Floats]]:
        """A person's influence on an average is the average of their influences."""
        decided = self._decided and self._decided.influences()
        streams = [own.influences() for own in self._abilities]
        for people in self.spool:
            each = [next(stream) for stream in streams]
            found = {key: np.mean([own[key] for own in each], axis=0) for key in _AVERAGED}
            if decided:
                found["accuracy"] = next(decided)["accuracy"]
            yield found | {"items": people["items"].astype(np.float64)}


AnyStatistics = Statistics | JointStatistics


def statistics_of(spool: Spool, study: Study) -> AnyStatistics:
    """The statistics of the simulation that this spool watched."""
    return JointStatistics(spool, study) if study.dimensions else Statistics(spool)


def estimates(
    study: Study, own: AnyStatistics, baseline: AnyStatistics
) -> tuple[dict[str, Estimate], dict[str, Estimate], dict[str, Floats]]:
    """The statistics, their gaps from the baseline's, and a sample of people's influences."""
    shared = [key for key in own.values if key in baseline.values and own is not baseline]
    spreads, paired = ({key: _Spread() for key in keys} for keys in (own.values, shared))
    # Tests are ranked as wholes, so one of several abilities needs no sample.
    ranked = [key for key in CRITERIA if key in own.values and not study.tally.name]
    sample = pick_people(len(study), min(len(study), _PEOPLE_FOR_ERRORS), study.seed)
    sampled: dict[str, list[Floats]] = {key: [] for key in ranked}
    same_people = baseline.influences()
    with np.errstate(invalid="ignore"):
        for influences in own.influences():
            theirs, count = next(same_people) if shared else {}, len(influences["items"])
            for key, spread in spreads.items():
                spread.add(influences[key])
            for key, spread in paired.items():
                spread.add(influences[key] - theirs[key])
            here, sample = sample[sample < count], sample[sample >= count] - count
            for key, parts in sampled.items():
                parts.append(influences[key][here])
    return (
        {key: Estimate(own.values[key], spread.error) for key, spread in spreads.items()},
        {k: Estimate(own.values[k] - baseline.values[k], paired[k].error) for k in shared},
        {key: np.concatenate(parts) for key, parts in sampled.items()},
    )


def compared(
    study: Study, profile: Profile, own: AnyStatistics, baseline: AnyStatistics
) -> ComparedTest:
    """Hold a simulation against the baseline, as a whole and on each of several abilities."""
    parts = {}
    if isinstance(own, JointStatistics) and isinstance(baseline, JointStatistics):
        for name, part in own.measures.items():
            # Composites with other weights measure other things, and so have no difference.
            alike = name in study.dimensions or own.composite == baseline.composite
            other = baseline.measures[name] if alike else part
            parts[name] = compared(study.dimension(name), profile.measures[name], part, other)
    return ComparedTest(study, profile, *estimates(study, own, baseline), parts)
