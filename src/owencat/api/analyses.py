"""Studies that take more than one run: comparing tests, and agreement with the full test."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from owencat.api import inputs
from owencat.api.adaptive_test import AdaptiveTest, fresh_seed, plan_replay
from owencat.assembly.engine import build_engine
from owencat.cat.responses import Responses
from owencat.common.argument_types import DaskClient, Integer, Keyed, TableSource
from owencat.common.errors import InputError, some
from owencat.studies.agreement import Agreement, measure_agreement
from owencat.studies.compare import Comparison
from owencat.studies.fixed_form import Saving, find_saving
from owencat.studies.options import Simulating
from owencat.studies.paired import AnyStatistics, compared, estimates, statistics_of
from owencat.studies.populations import Population
from owencat.studies.profile import Profile
from owencat.studies.ranking import ComparedTest
from owencat.studies.runner import Watcher
from owencat.studies.same_people import SamePeople
from owencat.studies.separate_tests import JointSaving
from owencat.studies.spool import Spool
from owencat.studies.study import Study
from owencat.studies.subscores import Subscores, has_subscores, measure_subscores, why_no_subscores

if TYPE_CHECKING:
    from owencat.api.keywords import ReplayKeywords, SimulateKeywords

MOST_COMPARED = 100
MOST_PAIRED = 10_000_000
# A large bank needs long tests to match it, but its share saved hardly moves with their length.
_PEOPLE_FOR_SAVING, _FOR_A_LARGE_BANK, _LARGE_BANK = 10_000, 2000, 2000


def compare(
    tests: Keyed[object, AdaptiveTest] | Sequence[AdaptiveTest],
    examinees: Integer | None = None,
    seed: Integer | None = None,
    *,
    fixed_form: bool = True,
    separate_tests: bool = True,
    own_correlations: bool = False,
    executor: Executor | DaskClient | None = None,
    watchers: Sequence[Watcher] = (),
    **options: Unpack[SimulateKeywords],
) -> Comparison:
    """Give several tests to the same simulated people, and measure how the tests differ.

    Args:
        tests: a dict of tests by name, or a list of tests. The first is the baseline.
        fixed_form: whether also to find how long an adaptive test must be to measure as well as
            its whole bank does as a fixed form. Banks of several abilities have no such figure.
        separate_tests: whether also to find what each test of a battery saves, beside the same
            design with `borrow=False`.
        own_correlations: give each test people whose abilities correlate as its own bank states,
            from the same random numbers. By default they correlate as the first test's bank states.
        executor, watchers: as for `AdaptiveTest.simulate`.
    """
    named = _named(tests)
    run = Simulating.of({"examinees": examinees, "seed": seed, **options})
    if run.examinees and not 2 <= run.examinees <= MOST_PAIRED:
        raise InputError(f"a comparison takes from 2 to {MOST_PAIRED:,} examinees")
    shared: dict[str, Any] = dict(run) | {"seed": fresh_seed() if run.seed is None else run.seed}
    people, who = _same_people(named, run, own_correlations)
    savings: dict[str, Saving] = {}
    joint_savings: dict[str, JointSaving] = {}
    results: dict[str, ComparedTest] = {}
    baseline, banks = None, set()
    with ExitStack() as spools:
        for name, test in named.items():
            spool, profile = (
                spools.enter_context(closing(Spool(len(test.bank.dimensions)))),
                Profile(),
            )
            running = shared.copy()
            running.update(population=people[name], keep=False, executor=executor)
            watching: list[Watcher] = [*watchers, spool, profile]
            study = test.simulate(**running, watchers=watching)
            if study.dimensions:  # Record the population as the user gave it.
                study.conditions.pop("population")
                study.conditions.update(inputs.described(run, "population"))
            elif fixed_form and test.bank.fingerprint not in banks:
                banks.add(test.bank.fingerprint)
                if saving := _saving(test, spool, study.seed, run):
                    savings[name] = saving
            statistics = statistics_of(spool, study)
            baseline = baseline or statistics
            results[name] = compared(study, profile, statistics, baseline)
            if separate_tests and test.design.borrow and has_subscores(study):
                joint_savings[name] = _joint_saving(test, running, results[name], statistics)
            if statistics is not baseline:
                spool.close()
    return Comparison(results, savings, joint_savings, who)


def _same_people(
    tests: dict[str, AdaptiveTest], run: Simulating, own_correlations: bool
) -> tuple[dict[str, Any], str]:
    """The population to give each test, and a sentence about it if the tests disagree.

    Left alone, each test would draw other people, from its own priors and correlations.
    """
    first_name, first = next(iter(tests.items()))
    names = first.bank.dimensions
    for name, test in tests.items():
        if set(test.bank.dimensions) != set(names):
            theirs, own = (some(t.bank.dimensions, 12) or "one ability" for t in (first, test))
            raise InputError(
                f"the tests must measure the same abilities, but {first_name} measures {theirs}, "
                f"and {name} measures {own}"
            )
    places = {name: [names.index(n) for n in test.bank.dimensions] for name, test in tests.items()}
    priors_differ = run.population is None and any(
        (test.engine.priors != first.engine.priors[places[name] or ...]).any()
        for name, test in tests.items()
    )
    if priors_differ and run.priors is not None:
        raise InputError("the tests' priors differ and priors are given; name a population")
    if not names:
        of_first = "normal:{!r},{!r}".format(*first.design.prior)
        return dict.fromkeys(tests, of_first if priors_differ else run.population), ""

    population = inputs.population_from(run.population, names)
    people: dict[str, Any] = {}
    true_correlations, stated = [], []
    for name, test in tests.items():
        as_first = np.ix_(*[np.argsort(places[name])] * 2)
        truth = inputs.truth_from(run.truth, test.bank, test.given_metric)
        stated.append(test.bank.correlations[as_first])
        true_correlations.append((truth or test.bank).correlations[as_first])
        if population.kind == "listed":
            people[name] = Population.listed(np.asarray(population.values)[:, places[name]], names)
            continue
        people[name] = SamePeople(
            population.kind,
            population.values,
            tuple(places[name]),
            first.engine.priors if run.priors is None else None,
            true_correlations[-1 if own_correlations else 0],
        )
    who = [f"The people are drawn from the priors of {first_name}."] * priors_differ
    if np.ptp(stated, axis=0).any() and population.kind in ("prior", "normal"):
        if not np.ptp(true_correlations, axis=0).any():
            whose = "the true bank states, whatever a test assumes"
        elif own_correlations:
            whose = "each test assumes; they come from the same random numbers for every test"
        else:
            whose = f"{first_name} assumes, whatever the other tests do"
        who.append(f"The people's abilities correlate as {whose}.")
    return people, " ".join(who)


def _joint_saving(
    test: AdaptiveTest, running: dict[str, Any], joint: ComparedTest, statistics: AnyStatistics
) -> JointSaving:
    separate = copy.copy(test)
    separate.engine = build_engine(test.bank, test.design.model_copy(update={"borrow": False}))
    with closing(Spool(len(test.bank.dimensions))) as spool:
        study = separate.simulate(**running, watchers=[spool])
        figures, differences, _ = estimates(study, statistics_of(spool, study), statistics)
    each = study.summary()["by_dimension"].values()
    all_scored = all(own["length"]["min"] for own in each)
    return JointSaving(joint.figures, figures, differences, test.design.fixed_length, all_scored)


def _named(tests: object) -> dict[str, AdaptiveTest]:
    if isinstance(tests, Mapping):
        named = {str(name): test for name, test in tests.items()}
    else:
        listed = tests if isinstance(tests, Sequence) else [tests]
        named = {f"test {number}": test for number, test in enumerate(listed, 1)}
    if not named or not all(isinstance(test, AdaptiveTest) for test in named.values()):
        raise InputError('give the tests to compare, as in {"short": AdaptiveTest(…), "long": …}')
    if len(named) > MOST_COMPARED:
        raise InputError(f"at most {MOST_COMPARED} tests are compared at once")
    return named


def _saving(test: AdaptiveTest, spool: Spool, seed: int, run: Simulating) -> Saving | None:
    people = _PEOPLE_FOR_SAVING if len(test.bank) <= _LARGE_BANK else _FOR_A_LARGE_BANK
    # These go evenly through the ranks, as the length turns on how many people are in the tails.
    abilities = spool.abilities(people)
    if not np.ptp(abilities):
        return None
    usable = test.engine.constraints.usable
    truth = inputs.truth_from(run.truth, test.bank, test.given_metric)
    bank, truth = test.bank.subset(usable), truth and truth.subset(usable)
    saving = find_saving(bank, test.design, abilities, seed, truth, run.threads)
    return saving if saving.validity else None  # A form that measures nothing is no yardstick.


def agreement(
    test: AdaptiveTest,
    responses: Responses | TableSource,
    seed: Integer | None = None,
    **options: Unpack[ReplayKeywords],
) -> Agreement:
    """Replay a test, and measure how well its scores agree with the scores from all the answers.

    The agreement is found for the test as it is designed, and at a range of lengths.

    Args:
        test: the test to replay.
        responses: `Responses`, or anything that `read_responses` takes.
    """
    task, run, conditions = plan_replay(test, responses, {"seed": seed, **options})
    found = measure_agreement(test.engine, task, run.fill, run.threads)
    found.study.conditions.update(conditions)
    return found


def subscores(study: Study, responses: Responses | TableSource | None = None) -> Subscores:
    """Find whether each subscore of a battery says more about its ability than the total does.

    This is Haberman's (2008) comparison, of each ability's score from its own items alone.

    Args:
        study: a simulation, a replay with `trace=True`, or the result of `score`. Of a simulation
            without a trace, up to 5,000 people are tested again.
        responses: with the result of `score`, the answers that it scored.
    """
    if not isinstance(study, Study):
        raise InputError("subscores takes a study, such as the result of simulate or score")
    answers = None if responses is None else inputs.responses_from(responses, study.bank, {})
    if found := measure_subscores(study, answers):
        return found
    raise InputError(why_no_subscores(study, answers))
