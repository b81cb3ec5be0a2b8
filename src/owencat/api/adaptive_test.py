"""An adaptive test to give, simulate or replay, and the scoring of answers already given."""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from owencat.api import inputs
from owencat.assembly.engine import build_engine
from owencat.cat.attempt import Attempt, Item
from owencat.cat.bank import Bank
from owencat.cat.design import Design, Scoring
from owencat.cat.design_checks import check_design, check_scoring, checked_start
from owencat.cat.engine import Scorer
from owencat.cat.exposure import Ledger
from owencat.cat.joint.plan import with_bank_priors
from owencat.cat.records import REPLAY, SCORE, SIMULATE
from owencat.cat.responses import Responses
from owencat.common.argument_types import (
    DaskClient,
    FilePath,
    Integer,
    Keyed,
    Label,
    Real,
    TableSource,
)
from owencat.common.errors import InputError, notice
from owencat.studies.cap_check import check_exposure
from owencat.studies.options import (
    DEFAULT_EXAMINEES,
    Conditioning,
    Drawing,
    Replaying,
    Rescoring,
    Running,
    Simulating,
)
from owencat.studies.runner import Watcher, filling_gaps, run_study
from owencat.studies.study import Study
from owencat.studies.tasks import Task

if TYPE_CHECKING:
    from owencat.api.keywords import (
        AdaptiveTestKeywords,
        ReplayAndDrawKeywords,
        ScoreKeywords,
        SimulateAndDrawKeywords,
    )


def _many(items: object) -> Iterable[object]:
    if items is None:
        return ()
    one = isinstance(items, str | Item) or not isinstance(items, Iterable)
    return (items,) if one else items  # type: ignore[return-value]


def fresh_seed() -> int:
    """A seed that is short enough to type again."""
    return secrets.randbits(31)


class AdaptiveTest:
    """A bank and a design. `start` gives people the same test that `simulate` and `replay` study.

    Threads can share one test.

    Args:
        bank: a `Bank`, or anything that `read_bank` takes.
        options: the design, and how to read the bank.
    """

    def __init__(self, bank: Bank | TableSource, **options: Unpack[AdaptiveTestKeywords]) -> None:
        self.given_metric = options.get("metric")
        """The `metric` option, which also serves for a simulation's `truth`."""
        remaining = dict(options)
        bank = inputs.bank_from(bank, remaining)
        design = inputs.design_from(remaining, bank, options.get("encoding"))
        self.engine = build_engine(bank, design)
        self._admit()
        self.ledger = Ledger(len(self.bank)) if self.design.capped else None
        """Under max_exposure, the counts of this test's live attempts."""

    @property
    def bank(self) -> Bank:
        """The items that the test draws on."""
        return self.engine.bank

    @property
    def design(self) -> Design:
        """How items are chosen, when the test stops, and how it is scored."""
        return self.engine.design

    def _admit(self) -> None:
        """Refuse a design that cannot do on this bank what it seems to ask."""
        check_design(self.bank, self.design)
        check_exposure(self.engine)

    @classmethod
    def from_file(
        cls,
        path: FilePath,
        bank: Bank | TableSource | None = None,
        **options: Unpack[AdaptiveTestKeywords],
    ) -> Self:
        """Make the test that a design file describes.

        Args:
            path: the design file, in TOML.
            bank: a bank to use in place of the one that the file names.
            options: these take the place of the file's keys of the same names.
        """
        from owencat.io.banks import BankOptions
        from owencat.io.design import read_design

        stored = read_design(Path(path))
        bank = stored.get("bank") if bank is None else bank
        if bank is None:
            raise InputError(f'{path}: no bank is named; add a line such as bank = "bank.csv"')
        reading = BankOptions.take(stored)
        if isinstance(bank, Bank):  # It is read already, but may not yet know its abilities.
            reading = {key: reading[key] for key in reading.keys() & {"dimensions", "correlations"}}
        merged: dict[str, Any] = {**reading, **Design.take(stored), **options}
        return cls(bank, **merged)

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
        prior: str | Iterable[Real] | Iterable[Iterable[Real]] | Keyed[str, object] | None = None,
        seed: Integer | None = None,
        *,
        earlier: Real | Iterable[Real | None] | Keyed[str, Real | None] | None = None,
        seen: Label | Item | Iterable[Label | Item] | None = (),
        examinee: Integer = 0,
    ) -> Attempt:
        """Begin one person's test.

        Args:
            prior: the mean and SD of this person's ability, in place of the design's prior. It
                counts in their score. With several abilities, that is for all of them; or give
                a row for each, or a dict for some.
            seed: settles ties and every other random choice. By default a new one is drawn.
            earlier: their theta at an earlier sitting. The test starts there, but the score
                comes from this sitting's answers alone. With several abilities, give a list or a
                dict.
            seen: the items that they must not get, or the ids of those items.
            examinee: a person's number in a study, from 0. With that study's seed, the attempt
                makes the same random choices as the study made for that person.
        """
        start = {
            "prior": prior,
            "seed": secrets.randbits(53) if seed is None else seed,
            "examinee": examinee,
            "earlier": earlier,
            "seen": tuple(str(getattr(item, "id", item)) for item in _many(seen)),
        }
        return Attempt.begin(self.engine, checked_start(self.engine, start), self.ledger)

    def resume(self, saved: str | bytes | Mapping[str, object]) -> Attempt:
        """Go on with a saved attempt. The bank and design must be those that it began with.

        Args:
            saved: the text from `Attempt.to_json`, or the dict that `json.loads` makes of it.
        """
        text = json.dumps(dict(saved), default=repr) if isinstance(saved, Mapping) else saved
        return Attempt.from_json(self.engine, text, self.ledger)

    def simulate(
        self,
        examinees: Integer | None = None,
        seed: Integer | None = None,
        *,
        trace: bool = False,
        keep: bool = True,
        executor: Executor | DaskClient | None = None,
        watchers: Sequence[Watcher] = (),
        **options: Unpack[SimulateAndDrawKeywords],
    ) -> Study:
        """Give the test to simulated people.

        Args:
            trace: whether to keep every step of every test, for `Study.trace`.
            keep: whether to keep each person's result. With False the study has only its
                summary, and its memory does not grow with the number of people.
            executor: a `concurrent.futures.Executor` or a Dask client to run on. The results
                are those of a local run.
            watchers: functions that are called with the results in order, some thousands of
                people at a time. A `Profile` is one.
        """
        remaining = {"examinees": examinees, "seed": seed, **options}
        asked, run = Conditioning.of(Drawing.take(remaining)), Simulating.of(remaining)
        population = inputs.population_from(run.population, self.bank.dimensions)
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
        return _run(self.engine, task, asked, run.threads, executor, keep, watchers, conditions)

    def replay(
        self,
        responses: Responses | TableSource,
        seed: Integer | None = None,
        *,
        trace: bool = False,
        keep: bool = True,
        executor: Executor | DaskClient | None = None,
        watchers: Sequence[Watcher] = (),
        **options: Unpack[ReplayAndDrawKeywords],
    ) -> Study:
        """Find the adaptive test that each person would have had, from answers already collected.

        An item that a person did not answer is not available to them.

        Args:
            responses: `Responses`, or anything that `read_responses` takes.
            trace, keep, executor, watchers: as for `simulate`.
        """
        remaining = {"seed": seed, **options}
        asked = inputs.conditioning_from(remaining)
        task, run, conditions = plan_replay(self, responses, remaining)
        if run.fill:
            task = filling_gaps(self.engine, task, run.threads)
        task = replace(task, trace=trace)
        return _run(self.engine, task, asked, run.threads, executor, keep, watchers, conditions)

    def score(
        self,
        responses: Responses | TableSource,
        *,
        keep: bool = True,
        watchers: Sequence[Watcher] = (),
        **options: Unpack[ScoreKeywords],
    ) -> Study:
        """Score every answer given, with this test's bank and its options for scoring.

        The arguments are those of the function `score`. Options given here overrule the design's.
        """
        scoring = {name: getattr(self.design, name) for name in Scoring.model_fields}
        if "prior" in options:
            del scoring["dimension_priors"]
        scoring.update(options)
        return score(self.bank, responses, keep=keep, watchers=watchers, **scoring)


def score(
    bank: Bank | TableSource,
    responses: Responses | TableSource,
    *,
    keep: bool = True,
    watchers: Sequence[Watcher] = (),
    **options: Unpack[ScoreKeywords],
) -> Study:
    """Estimate each person's ability from all the answers that they gave.

    Args:
        bank: a `Bank`, or anything that `read_bank` takes.
        responses: `Responses`, or anything that `read_responses` takes.
        keep, watchers: as for `AdaptiveTest.simulate`.
    """
    remaining = dict(options)
    asked, run = inputs.conditioning_from(remaining), Rescoring.of(Rescoring.take(remaining))
    bank, answers = inputs.bank_and_responses(bank, responses, remaining)
    design = Design.of(dict(Scoring.of(with_bank_priors(bank, remaining))))
    check_scoring(bank, design)
    task = replace(_task_for(SCORE, answers, run, bank, design), seed=run.seed or 0)
    if task.earlier is not None and not asked.plausible_values:
        notice("Earlier results only choose where a test starts, so they change no score here.")
    conditions = inputs.described(run, "priors")
    return _run(Scorer(bank, design), task, asked, run.threads, None, keep, watchers, conditions)


def _run(
    engine: Scorer,
    task: Task,
    asked: Conditioning,
    threads: int | None,
    executor: Executor | DaskClient | None,
    keep: bool,
    watchers: Sequence[Watcher],
    conditions: dict[str, Any],
) -> Study:
    """Run a study, with any plausible values that are asked for."""
    if not (count := asked.plausible_values) or not task.count:
        return run_study(engine, task, threads, executor, keep, watchers, conditions)
    from owencat.api.background import background_from
    from owencat.studies.plausible.running import check_room, run_and_draw

    check_room(task.count, count, len(engine.bank.dimensions) or 1)
    background = background_from(task, asked, engine.bank.dimensions)
    conditions |= inputs.described(asked, "group", "reference", "background", "weighting")
    conditions |= {"plausible_values": count}
    conditions |= {n: list(own) for n in ("covariates", "factors") if (own := getattr(asked, n))}
    return run_and_draw(
        engine, task, background, count, threads, executor, keep, watchers, conditions
    )


def plan_replay(
    test: AdaptiveTest, responses: Responses | TableSource, options: dict[str, Any]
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
