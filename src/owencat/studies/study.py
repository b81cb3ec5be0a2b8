"""The result of simulating, replaying or scoring many people."""

from __future__ import annotations

import copy
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from owencat.cat.abilities import place_of
from owencat.cat.bank import Bank
from owencat.cat.design import Design
from owencat.cat.engine import Scorer
from owencat.cat.records import FLAGS
from owencat.cat.results import Rows, bands_of, decision_names, scaled, scaled_se
from owencat.cat.stopping import REASONS
from owencat.common.arrays import Floats, Integers, Texts
from owencat.common.display import for_notebook
from owencat.common.errors import InputError, some
from owencat.studies.summary import summary_tables
from owencat.studies.tally import Tally
from owencat.version import __version__

if TYPE_CHECKING:
    import polars as pl


def _named(names: Sequence[str | None], codes: Integers) -> Texts:
    """Look up the name of each code. A code of −1 gives None."""
    return np.array([*names, None], dtype=object)[codes]


def _settings(engine: Scorer) -> dict[str, Any]:
    """The design's settings, with each long table replaced by its size and a fingerprint."""
    settings = engine.settings()
    for name in settings.keys() & {"blueprint", "stimuli"}:
        digest = hashlib.sha256(json.dumps(settings[name], sort_keys=True).encode()).hexdigest()
        settings[name] = {"rows": len(settings[name]), "fingerprint": digest[:16]}
    return settings


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The result of `simulate`, `replay` or `score`.

    Its arrays have one element for each person, apart from `exposure`. A study that ran with
    `keep=False` has only `exposure` and `summary`. With several abilities, the scores, their
    errors and `true_theta` are people × abilities, in the order of `dimensions`.
    """

    kind: str
    """Which of simulate, replay and score made it."""
    bank: Bank
    """The bank that was used."""
    design: Design
    """The design that was used."""
    seed: int
    """The seed that repeats a simulation or a replay."""
    conditions: dict[str, object]
    """The study's own settings, beside the design's."""
    tally: Tally
    kept: Rows | None
    plausible: dict[str, object] | None = None

    @property
    def rows(self) -> Rows:
        """Everyone's results."""
        if self.kept is None:
            raise InputError("this study ran with keep=False, so it has only its summary")
        return self.kept

    @property
    def engine(self) -> Scorer:
        """What ran the study."""
        return self.tally.engine

    def __len__(self) -> int:
        return self.tally.people

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of the abilities, if there are several."""
        return self.bank.dimensions if self.tally.measures else ()

    def dimension(self, name: str) -> Study:
        """One of several abilities, or their `composite`, as a study with one score a person.

        Its `items` are those that load on that ability, and its summary has no item use.
        """
        names = list(self.tally.measures)
        if not names:
            raise InputError("this study measures one ability")
        name = names[place_of("study", name, names)]
        kept = self.kept and self.kept.measures()[name]
        plausible: dict[str, Any] = dict(self.plausible or {})
        if "by_dimension" in plausible:
            plausible |= plausible.pop("by_dimension")[name]
        return replace(self, tally=self.tally.measures[name], kept=kept, plausible=plausible)

    @property
    def theta(self) -> Floats:
        """The estimates of ability. Someone who gave no answers has NaN."""
        return self.rows.scores["theta"]

    @property
    def se(self) -> Floats:
        """The standard errors of `theta`."""
        return self.rows.scores["se"]

    @property
    def lower(self) -> Floats:
        """The lower ends of the 95% intervals."""
        return self.rows.scores["lower"]

    @property
    def upper(self) -> Floats:
        """The upper ends of the 95% intervals."""
        return self.rows.scores["upper"]

    @property
    def items(self) -> Integers:
        """How many answers were scored."""
        return self.rows.outcomes["items"]

    @property
    def true_theta(self) -> Floats | None:
        """The true abilities in a simulation, and None in any other study."""
        return self.rows.abilities

    @property
    def stop(self) -> Texts:
        """Why each test ended."""
        return _named(REASONS, self.rows.outcomes["stop"])

    @property
    def flag(self) -> Texts:
        """What is unusual about each score, or None."""
        return _named(FLAGS, self.rows.scores["flag"])

    @property
    def decision(self) -> Texts:
        """The decisions at the cut scores."""
        return _named(decision_names(self.design), self.rows.outcomes["decision"])

    @property
    def probabilities(self) -> Floats | None:
        """With cut scores: people × levels, each person's posterior probability of each."""
        return self.rows.probabilities

    @property
    def route(self) -> Texts:
        """In a multistage test, the modules that each person got."""
        return _named(*self.rows.routes())

    @property
    def score(self) -> Floats:
        """The estimates on the reporting scale."""
        return np.asarray(scaled(self.design, self.theta))

    @property
    def score_se(self) -> Floats:
        """The standard errors of `score`."""
        return np.asarray(scaled_se(self.design, self.se))

    @property
    def score_lower(self) -> Floats:
        """The lower ends of the 95% intervals of `score`."""
        return np.asarray(scaled(self.design, self.lower))

    @property
    def score_upper(self) -> Floats:
        """The upper ends of the 95% intervals of `score`."""
        return np.asarray(scaled(self.design, self.upper))

    @property
    def band(self) -> Texts:
        """The name of the band in which each score falls."""
        return _named(*bands_of(self.design, self.theta))

    @property
    def exposure(self) -> Floats:
        """The share of people who saw each item."""
        return self.tally.item_use.exposure

    def frame(self) -> pl.DataFrame:
        """Return a table with a row for each person, as `--out` writes it."""
        return self.rows.frame()

    def trace(self) -> pl.DataFrame:
        """Return a table with a row for each step, as `--trace` writes it. It needs trace=True."""
        if self.rows.path is None:
            raise InputError("run the study with trace=True to keep its steps")
        return self.rows.trace()

    def summary(self) -> dict[str, Any]:
        """Return the figures that `--json` prints, with the settings that repeat the study."""
        summary = self.tally.summary(tailored=self.kind != "score")
        if self.kind != "score":
            summary["seed"] = self.seed
        if self.plausible:
            summary["plausible_values"] = copy.deepcopy(self.plausible)
        return summary | {
            "version": __version__,
            "bank": {
                "items": len(self.bank),
                "metric": self.bank.metric,
                "fingerprint": self.bank.fingerprint,
            },
            "settings": _settings(self.engine) | self.conditions,
        }

    def __repr__(self) -> str:
        summary = self.tally.summary(tailored=False)
        shown = [name for name in ("validity", "rmse", "mean_se") if summary.get(name) is not None]
        figures = "".join(f", {name} {summary[name]:.3f}" for name in shown)
        if self.tally.measures:
            figures = f", abilities {some(self.dimensions)}"
        return f"Study({len(self):,} people, {summary['length']['mean']:.1f} items each{figures})"

    def _repr_html_(self) -> str:
        summary = self.summary()
        return for_notebook([], summary_tables(self.kind, summary))
