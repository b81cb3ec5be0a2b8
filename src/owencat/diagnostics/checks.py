"""All the diagnostics of a calibration. Each is computed when it is first asked for."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from owencat.cat.bank import Bank
from owencat.cat.responses import Responses
from owencat.cat.sampling import pick_people, responses_of
from owencat.common.arrays import Floats, Integers, person_of_each
from owencat.common.display import counted
from owencat.common.options import Options
from owencat.diagnostics.common_items import HIGHEST_TOTAL, CommonItems
from owencat.diagnostics.dependence import FEWEST_SHARED, Dependence, local_dependence
from owencat.diagnostics.dif import FEWEST_IN_GROUP, Dif, Groups, compare_groups, dif_causes
from owencat.diagnostics.item_fit import FEWEST_ANSWERS, Estimated, ItemFit, item_fit
from owencat.diagnostics.keys import Choices, option_table
from owencat.diagnostics.posteriors import FALSE_ALARMS, Posteriors, ratio

LARGE_RMSD = 0.03
FLAT_SLOPE = 0.2
FEW_ANSWERS = 20
SMALL_SAMPLE = 100
DEFAULT_SAMPLE = 2_000_000
_FALLING = "high scorers score lower on it"


class Diagnosing(Options):
    """What the diagnostics look at."""

    sample: int = Field(DEFAULT_SAMPLE, ge=1000)
    """With more answers than this, the diagnostics use a random sample of people of this many
    answers. The fit uses everyone."""


class Diagnostics:
    """How well a bank describes the answers of people from a population of this (mean, sd).

    `priors` has a row of (mean, sd) for each person, if they come from several populations.
    """

    def __init__(
        self,
        bank: Bank,
        responses: Responses,
        estimated: Estimated,
        population: tuple[float, float] = (0.0, 1.0),
        groups: Groups | None = None,
        choices: Choices | None = None,
        left_out: Mapping[str, str] | None = None,
        sample: int = DEFAULT_SAMPLE,
        priors: Floats | None = None,
        drifted: Mapping[str, str] | None = None,
    ) -> None:
        self.bank, self.groups, self._estimated = bank, groups, estimated
        self._everyone, self._choices = responses.long(), choices
        (self._mean, self._sd), self._priors = population, priors
        self._left_out, self._sample, self._drifted = left_out or {}, sample, drifted or {}

    @cached_property
    def _sampled(self) -> Integers | None:
        count, answers = len(self._everyone), len(self._everyone.scores)
        if answers <= self._sample:
            return None
        return pick_people(count, max(count * self._sample // answers, 1), seed=0)

    @cached_property
    def _answers(self) -> Responses:
        people = self._sampled
        return self._everyone if people is None else responses_of(self._everyone, people)

    @cached_property
    def posteriors(self) -> Posteriors:
        """The answers that the diagnostics use, and the posteriors of the people who gave them."""
        priors = self._priors
        if priors is not None and self._sampled is not None:
            priors = priors[self._sampled]
        return Posteriors(self.bank, self._answers, self._mean, self._sd, priors)

    @cached_property
    def curves(self) -> ItemFit:
        """Observed and fitted curves on `posteriors.grid`."""
        return item_fit(self.posteriors, self._estimated)

    @cached_property
    def _common(self) -> CommonItems:
        return CommonItems(self.posteriors)

    @cached_property
    def _rest_correlations(self) -> Floats:
        return self._common.rest_correlations()

    @cached_property
    def _dependence(self) -> Dependence:
        return local_dependence(self.posteriors, self.curves.residuals)

    @property
    def pairs(self) -> pl.DataFrame:
        """The pairs of items with the highest Q3, flagged ones first."""
        return self._dependence.pairs

    @cached_property
    def by_group(self) -> Dif | None:
        """The tests of differential functioning and the flagged curves, if there are groups."""
        groups = self.groups
        if groups and self._sampled is not None:
            groups = groups._replace(members=groups.members[self._sampled])
        return compare_groups(self.posteriors, groups) if groups else None

    @property
    def dif(self) -> pl.DataFrame | None:
        """A row for each item and group, if there are groups."""
        return self.by_group.table if self.by_group else None

    @cached_property
    def options(self) -> pl.DataFrame | None:
        """A row for each option of each item, if the answers were marked by a key."""
        choices = self._choices
        if choices and self._sampled is not None:
            choices = choices.of_people(self._sampled)
        return option_table(self.posteriors, choices) if choices else None

    @cached_property
    def reliability(self) -> float:
        """The empirical reliability of EAP scores."""
        if self._priors is None:
            return self.posteriors.reliability()
        # Scores do not use a person's group or start, so those must not raise the reliability.
        return Posteriors(self.bank, self._answers, self._mean, self._sd).reliability()

    @property
    def alpha(self) -> float | None:
        """Cronbach's alpha of the items that most people answered, if it can be computed."""
        alpha = self._common.alpha()
        return None if np.isnan(alpha) else alpha

    @property
    def _rmsd(self) -> Floats:
        return self.curves.rmsd / (self.bank.categories - 1)

    @cached_property
    def _counts(self) -> Floats:
        """Items × categories: the weighted number of answers, from everyone and not the sample."""
        everyone, width = self._everyone, int(self.bank.categories.max())
        weights = everyone.weights
        if weights is not None:
            weights = weights[person_of_each(everyone.lengths)]
        cells = everyone.items * width + everyone.scores
        return np.bincount(cells, weights, len(self.bank) * width).reshape(-1, width).astype(float)

    @cached_property
    def flags(self) -> pl.DataFrame:
        """A row for each reason to look at an item, with the most serious kinds first."""
        ids, found = self.bank.ids, []
        if self.options is not None:
            for row in self.options.filter("likely_key").iter_rows(named=True):
                cause = f"high scorers choose {row['option']} (r = {row['r']:.2f})"
                found.append((row["item"], "key", cause))
        found += [(name, "unestimated", reason) for name, reason in self._left_out.items()]
        found += [(name, "drift", cause) for name, cause in self._drifted.items()]
        people = self._counts.sum(axis=1)
        few = self._estimated.thresholds & (people < FEW_ANSWERS - 0.5)
        slopes = self.bank.logistic_slopes
        flat = (slopes * self._sd < FLAT_SLOPE) & ~few
        for item in sorted(np.flatnonzero(flat), key=slopes.__getitem__):
            cause = _FALLING if slopes[item] < 0 else "barely related to the other items"
            found.append((ids[item], "slope", f"{cause} (a = {self.bank.a[item]:.2f})"))
        # A shared or anchored slope cannot turn negative, and so would hide a wrong key. The
        # item-rest correlation shows it instead.
        rest = self._rest_correlations
        falling = (rest * np.sqrt(people) < -1) & ~(self._estimated.slope | flat | few)
        for item in sorted(np.flatnonzero(falling), key=rest.__getitem__):
            found.append((ids[item], "slope", f"{_FALLING} (r = {rest[item]:.2f})"))
        if self.dif is not None:
            found += [(name, "dif", cause) for name, cause in dif_causes(self.dif)]
        p, rmsd = self.curves.p, self._rmsd
        misfits = (p * np.isfinite(p).sum() < FALSE_ALARMS) & (rmsd >= LARGE_RMSD)
        for item in sorted(np.flatnonzero(misfits), key=lambda item: -rmsd[item]):
            found.append((ids[item], "misfit", f"answers leave the curve (RMSD {rmsd[item]:.3f})"))
        for name, other in self._dependence.partners.items():
            found.append((name, "dependence", f"residuals correlate with those of {other}"))
        for item in sorted(np.flatnonzero(few), key=people.__getitem__):
            found.append((ids[item], "few", f"estimated from only {people[item]:.0f} answers"))
        schema = dict.fromkeys(("item", "flag", "cause"), pl.String)
        return pl.DataFrame(found, schema=schema, orient="row")

    @cached_property
    def items(self) -> pl.DataFrame:
        """A row for each item, in bank order. What could not be computed is null."""
        bank, counts, curves = self.bank, self._counts, self.curves
        s_x2, df, p = self._common.s_x2(self._estimated.counts(bank))
        table = pl.DataFrame(
            {
                "item": bank.ids,
                "people": counts.sum(axis=1).round(),
                "mean": ratio(counts @ np.arange(counts.shape[1]), counts.sum(axis=1)),
                "rest_r": self._rest_correlations,
                "infit": curves.infit,
                "outfit": curves.outfit,
                "s_x2": s_x2,
                "s_x2_df": df,
                "s_x2_p": p,
                "rmsd": self._rmsd,
                "curve_p": curves.p,
            }
        )
        kinds = pl.col("flag").unique(maintain_order=True).str.join(", ")
        flags = self.flags.group_by("item").agg(flags=kinds)
        table = table.fill_nan(None).cast({"people": int, "s_x2_df": int})
        return table.join(flags, on="item", how="left", maintain_order="left")

    @property
    def cautions(self) -> list[str]:
        """Warnings about the whole bank, such as that the sample was small."""
        people = self._counts.sum(axis=1)[self._estimated.thresholds]
        if not len(people) or (usual := np.median(people)) >= SMALL_SAMPLE:
            return []
        has_slopes = self._estimated.slope.any()
        simpler = " The 1pl model asks less of so few." if has_slopes else ""
        return [
            f"A typical item has only {usual:.0f} answers, so its parameters are rough, and scores "
            f"will be less precise than their standard errors say. Aim for {SMALL_SAMPLE} or "
            f"more.{simpler}"
        ]

    @property
    def notes(self) -> list[str]:
        """What was not computed, or was computed from only some of the people."""
        common, notes = self._common, []
        if self._sampled is not None:
            notes.append(
                f"The diagnostics use a random {len(self._sampled):,} of the "
                f"{len(self._everyone):,} people; --sample sets how many answers."
            )
        if common.why_not_comparable:
            which = "S-X², alpha and item-rest correlations"
            if common.is_fixed_form:
                which = "S-X² and alpha"
            notes.append(f"{which} are not computed: {common.why_not_comparable}.")
        elif common.highest_total > HIGHEST_TOTAL:
            notes.append(f"S-X² is not computed for a test of over {HIGHEST_TOTAL:,} points.")
        elif (common.weights < self.posteriors.weights).any() or not common.items.all():
            notes.append(
                f"S-X² and alpha use the total on {common.items.sum():,} common items, from the "
                f"{common.weights.sum():,.0f} people who answered them all."
            )
        if untested := int(np.isnan(self.curves.p).sum()):
            notes.append(
                f"Fit is not tested for {counted(untested, 'item')} with under {FEWEST_ANSWERS} "
                "answers."
            )
        if not self._dependence.tested:
            notes.append(f"Q3 is not computed: no two items have {FEWEST_SHARED} people in common.")
        if self.groups and self.dif is not None:
            wanted = len(self.bank) * (len(self.groups.names) - 1)
            if len(self.dif) < wanted:
                notes.append(
                    f"DIF is tested in {len(self.dif):,} of {wanted:,} comparisons: each needs "
                    f"{FEWEST_IN_GROUP} answers from both groups, among people who match."
                )
        return notes

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        return {
            "reliability": self.reliability,
            "alpha": self.alpha,
            **({"reference_group": self.groups.names[0]} if self.groups else {}),
            "flags": self.flags.to_dicts(),
            "cautions": self.cautions,
            "notes": self.notes,
        }
