"""The friendly front: take whatever the user has, check it, and hand it to the core."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from owencat.api import inputs
from owencat.assembly.engine import build_engine
from owencat.cat.attempt import Attempt, Item
from owencat.cat.bank import Bank
from owencat.cat.design import Design, Scoring
from owencat.cat.design_checks import check_design, check_prior_sd, check_scoring
from owencat.cat.engine import Scorer
from owencat.cat.exposure import Ledger
from owencat.cat.records import REPLAY, SCORE, SIMULATE
from owencat.cat.responses import Responses
from owencat.cat.saved import Start
from owencat.cat.starts import check_earlier
from owencat.common.errors import InputError, notice
from owencat.studies.cap_check import check_exposure
from owencat.studies.options import DEFAULT_EXAMINEES, Replaying, Running, Simulating
from owencat.studies.runner import Watcher, filling_gaps, run_study
from owencat.studies.study import Study
from owencat.studies.tasks import Task


def _many(items: object) -> Iterable[object]:
    if items is None:
        return ()
    one = isinstance(items, str | Item) or not isinstance(items, Iterable)
    return (items,) if one else items  # type: ignore[return-value]


def fresh_seed() -> int:
    """A seed that is short enough to type again."""
    return secrets.randbits(31)


class AdaptiveTest:
    """A bank and a design. What `simulate` and `replay` study is what `start` gives.

    The options are the fields of `Design`. The bank may also be anything that `read_bank`
    takes, with its options. Threads can share one test.
    """

    def __init__(self, bank: Any, **options: Any) -> None:
        encoding = options.get("encoding")
        self.given_metric = options.get("metric")
        """The `metric` option, which also serves for a simulation's `truth`."""
        bank = inputs.bank_from(bank, options)
        self.engine = build_engine(bank, inputs.design_from(options, bank, encoding))
        self._admit()
        self.ledger = Ledger(len(self.bank)) if self.design.capped else None
        """Under max_exposure, the counts of this test's live attempts."""

    @property
    def bank(self) -> Bank:
        """The items."""
        return self.engine.bank

    @property
    def design(self) -> Design:
        """How they are chosen, when the test stops, and how it is scored."""
        return self.engine.design

    def _admit(self) -> None:
        """Refuse a design that cannot do on this bank what it seems to ask."""
        check_design(self.bank, self.design)
        check_exposure(self.engine)

    @classmethod
    def from_file(cls, path: str | Path, bank: Any = None, **options: Any) -> AdaptiveTest:
        """The test that a design file describes. Arguments given here win over its keys."""
        from owencat.io.banks import BankOptions
        from owencat.io.design import read_design

        stored = read_design(path)
        bank = stored.get("bank") if bank is None else bank
        if bank is None:
            raise InputError(f'{path}: no bank is named; add a line such as bank = "bank.csv"')
        reading = {} if isinstance(bank, Bank) else BankOptions.take(stored)
        return cls(bank, **(reading | Design.take(stored) | options))

    def __repr__(self) -> str:
        settings = "".join(
            f", {key}=<{len(value)} rows>"
            if key in ("blueprint", "stimuli")
            else f", {key}={value!r}"
            for key, value in self.engine.settings().items()
        )
        return f"AdaptiveTest({self.bank!r}{settings})"

    def start(
        self,
        prior: Sequence[float] | None = None,
        seed: int | None = None,
        *,
        earlier: float | None = None,
        seen: Iterable[object] = (),
        examinee: int = 0,
    ) -> Attempt:
        """Begin one person's test.

        Args:
            prior: their mean and SD, if not the design's. It counts in their score.
            seed: settles ties and every other random choice. By default, a fresh one.
            earlier: their theta at an earlier sitting. The test starts there, but the score
                comes from this sitting's answers alone.
            seen: ids of items that they must not get.
            examinee: with a study's seed, makes the choices of its person of this number, from 0.
        """
        start = {
            "prior": self.design.prior if prior is None else prior,
            "seed": secrets.randbits(53) if seed is None else seed,
            "examinee": examinee,
            "earlier": earlier,
            "seen": tuple(str(getattr(item, "id", item)) for item in _many(seen)),
        }
        checked = Start.of(start, "attempt")
        if prior is not None:
            check_prior_sd(self.bank, checked.prior[1])
        if checked.earlier is not None:
            check_earlier("attempt", checked.earlier, checked.prior)
        return Attempt.begin(self.engine, checked, self.ledger)

    def resume(self, saved: str | bytes | dict[str, Any]) -> Attempt:
        """Go on with an attempt that `Attempt.to_json` saved: its text, or that text parsed."""
        text = json.dumps(saved, default=repr) if isinstance(saved, dict) else saved
        return Attempt.from_json(self.engine, text, self.ledger)

    def simulate(
        self,
        examinees: int | None = None,
        seed: int | None = None,
        *,
        trace: bool = False,
        keep: bool = True,
        executor: Any = None,
        watchers: Sequence[Watcher] = (),
        **options: Any,
    ) -> Study:
        """Test simulated people. The options are the fields of `Simulating`.

        Args:
            trace: keep every step, for `Study.trace`.
            keep: False keeps only the summary, so that memory stays flat.
            executor: a `concurrent.futures.Executor` or a Dask client to run on.
            watchers: functions to call with the results in order, some thousands at a time.
        """
        run = Simulating.of({"examinees": examinees, "seed": seed, **options})
        population = inputs.population_from(run.population)
        count = run.examinees or (len(population.values) if population.kind == "listed" else None)
        priors, earlier = inputs.priors_from(run.priors, None, count, self.bank, self.design)
        count = count or (DEFAULT_EXAMINEES if run.priors is None else len(priors))
        truth = inputs.truth_from(run.truth, self.bank, self.given_metric)
        task = Task(
            SIMULATE,
            count,
            priors,
            seed=fresh_seed() if run.seed is None else run.seed,
            population=population,
            truth=truth,
            seen=inputs.seen_from(run.seen, self.bank, None, count),
            trace=trace,
            earlier=earlier,
        )
        conditions = inputs.described(run, "priors", "seen", "truth", "population")
        return run_study(self.engine, task, run.threads, executor, keep, watchers, conditions)

    def replay(
        self,
        responses: Any,
        seed: int | None = None,
        *,
        trace: bool = False,
        keep: bool = True,
        executor: Any = None,
        watchers: Sequence[Watcher] = (),
        **options: Any,
    ) -> Study:
        """Tailor a test for each person from answers already collected.

        An item that a person did not answer is not available to them. The options are the fields
        of `Replaying` and `ResponseOptions`; the other arguments are as for `simulate`.
        """
        task, run, conditions = plan_replay(self, responses, {"seed": seed, **options})
        if run.fill:
            task = filling_gaps(self.engine, task, run.threads)
        task = replace(task, trace=trace)
        return run_study(self.engine, task, run.threads, executor, keep, watchers, conditions)

    def score(self, responses: Any, **options: Any) -> Study:
        """Score every answer given, as this test scores its own."""
        scoring = {name: getattr(self.design, name) for name in Scoring.model_fields}
        return score(self.bank, responses, **(scoring | options))


def score(
    bank: Any,
    responses: Any,
    *,
    keep: bool = True,
    watchers: Sequence[Watcher] = (),
    **options: Any,
) -> Study:
    """Score every answer given.

    The options are the fields of `Scoring`, `Running`, `ResponseOptions` and `BankOptions`.
    """
    bank, answers = inputs.bank_and_responses(bank, responses, options)
    run = Running.of(Running.take(options))
    design = Design.of(dict(Scoring.of({"prior": bank.usual_prior, **options})))
    check_scoring(bank, design)
    task = _task_for(SCORE, answers, run, bank, design)
    if task.earlier is not None:
        notice("Earlier results only choose where a test starts, so they change no score here.")
    conditions = inputs.described(run, "priors")
    return run_study(Scorer(bank, design), task, run.threads, None, keep, watchers, conditions)


def plan_replay(
    test: AdaptiveTest, responses: Any, options: dict[str, Any]
) -> tuple[Task, Replaying, dict[str, Any]]:
    """A replay's task, its options, and the conditions that its result records."""
    answers = inputs.responses_from(responses, test.bank, options)
    run = Replaying.of(options)
    task = _task_for(REPLAY, answers, run, test.bank, test.design)
    seen = inputs.seen_from(run.seen, test.bank, inputs.ids_of(answers), len(answers))
    conditions = inputs.described(run, "priors", "seen", "fill")
    return replace(task, seed=run.seed or 0, seen=seen), run, conditions


def _task_for(mode: int, answers: Responses, run: Running, bank: Bank, design: Design) -> Task:
    ids, count = inputs.ids_of(answers), len(answers)
    priors, earlier = inputs.priors_from(run.priors, ids, count, bank, design)
    return Task(mode, count, priors, responses=answers, earlier=earlier)
