"""All the diagnostics of a calibration. Each is computed when it is first asked for."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from owencat.cat.bank import REVERSE_WORDED, Bank, Normal
from owencat.cat.responses import Responses
from owencat.cat.sampling import pick_people, responses_of
from owencat.cat.unordered import category_points, has_nominal, in_rank_order, ranked_answers
from owencat.common.arrays import Floats, Integers, person_of_each
from owencat.common.display import counted
from owencat.common.errors import some
from owencat.common.options import Options
from owencat.diagnostics.dependence import FEWEST_SHARED, Dependence, local_dependence
from owencat.diagnostics.dif import FEWEST_IN_GROUP, Dif, Groups, compare_groups, dif_causes
from owencat.diagnostics.item_fit import FEWEST_ANSWERS, Estimated, ItemFit, item_fit
from owencat.diagnostics.keys import Choices, option_table
from owencat.diagnostics.placement import misplaced_items
from owencat.diagnostics.posteriors import FALSE_ALARMS, Posteriors, ratio
from owencat.diagnostics.scales import Scale, scales_of
from owencat.diagnostics.sites import Sites, direction_sds
from owencat.models import NOMINAL

LARGE_RMSD = 0.03
FLAT_SLOPE = 0.2
FEW_ANSWERS = 20
SMALL_SAMPLE = 100
DEFAULT_SAMPLE = 2_000_000
SAME_ABILITY = 0.95
"""Two abilities that correlate this much are as good as one."""
_ANSWERS_IN_A_SITE = 5  # A site takes as much memory as about this many answers.
_FALLING = "high scorers score lower on it"


class Diagnosing(Options):
    """What the diagnostics look at."""

    sample: int = Field(DEFAULT_SAMPLE, ge=1000)
    """With more answers than this, the diagnostics use a random sample of people of this many
    answers. The fit uses everyone."""


class Diagnostics:
    """How well a bank describes the answers of people from a population of this (mean, sd).

    `priors` has a row of (mean, sd) for each person, if they come from several populations.
    A bank of several abilities states their populations itself, and `priors` then has such a row
    for each person and ability.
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
        self.bank, self.groups, self._estimated = in_rank_order(bank), groups, estimated
        self._everyone = ranked_answers(bank, responses.long())
        self._choices = choices and choices.in_rank_order(bank)
        self._population, self._everyones_priors = Normal(*population), priors
        self._left_out, self._sample, self._drifted = left_out or {}, sample, drifted or {}

    @cached_property
    def _sampled(self) -> Integers | None:
        count, answers = len(self._everyone), len(self._everyone.scores)
        if abilities := self.bank.abilities:
            sites = np.minimum(self._everyone.lengths, len(abilities.directions)).sum()
            answers = max(
                answers, _ANSWERS_IN_A_SITE * int(sites), count * len(abilities) ** 2 // 4
            )
        if answers <= self._sample:
            return None
        return pick_people(count, max(count * self._sample // answers, 1), seed=0)

    @cached_property
    def _answers(self) -> Responses:
        people = self._sampled
        return self._everyone if people is None else responses_of(self._everyone, people)

    @cached_property
    def _priors(self) -> Floats | None:
        priors, people = self._everyones_priors, self._sampled
        return priors if priors is None or people is None else priors[people]

    @cached_property
    def _sites(self) -> Sites | None:
        return Sites(self.bank, self._answers, self._priors) if self.bank.abilities else None

    @cached_property
    def _scales(self) -> list[Scale]:
        """The sets of items that have a total score. Items that load on several have none."""
        bank, answers = self.bank, self._answers
        if bank.abilities is None:
            return [Scale(bank, answers, self._population, self._priors, np.arange(len(bank)))]
        return scales_of(bank, answers, self._priors) if bank.abilities.is_battery else []

    def _from_scales(self, rows: int, figures: Callable[[Scale], Any]) -> Floats:
        """Rows × items: figures that each scale gives for its own items, and NaN for any others."""
        table = np.full((rows, len(self.bank)), np.nan)
        for scale in self._scales:
            table[:, scale.places] = figures(scale)
        return table

    @property
    def posteriors(self) -> Posteriors:
        """The answers that the diagnostics use, and the posteriors of the people who gave them.

        With several abilities, a person has one posterior for each direction that they answered.
        """
        return (self._sites or self._scales[0]).posteriors

    @cached_property
    def curves(self) -> ItemFit:
        """Observed and fitted curves on `posteriors.grid`."""
        return item_fit(self.posteriors, self._estimated)

    @cached_property
    def _rest_correlations(self) -> Floats:
        return np.ravel(self._from_scales(1, lambda scale: scale.common.rest_correlations()))

    @cached_property
    def _dependence(self) -> Dependence:
        return local_dependence(self.posteriors, self.curves.residuals, self._sites)

    @property
    def pairs(self) -> pl.DataFrame:
        """The pairs of items with the highest Q3, flagged ones first."""
        return self._dependence.pairs

    @cached_property
    def by_group(self) -> Dif | None:
        """The tests of differential functioning and the flagged curves, if there are groups."""
        groups = self.groups
        if not groups or not self._scales:
            return None
        if self._sampled is not None:
            groups = groups._replace(members=groups.members[self._sampled])
        parts = [
            compare_groups(scale.posteriors, groups, len(scale.bank) / len(self.bank))
            for scale in self._scales
        ]
        table = self._with_dimension(pl.concat(part.table for part in parts))
        return Dif(table, {key: curves for part in parts for key, curves in part.curves.items()})

    def _with_dimension(self, table: pl.DataFrame) -> pl.DataFrame:
        """With several abilities, name each item's own in a column after `item`."""
        if (abilities := self.bank.abilities) is None:
            return table
        names = [abilities.names[home] for home in abilities.home_of]
        column = table["item"].replace_strict(self.bank.ids, names, default=None)
        return table.clone().insert_column(1, column.cast(pl.String).alias("dimension"))

    @property
    def dif(self) -> pl.DataFrame | None:
        """A row for each item and group, if there are groups."""
        return self.by_group.table if self.by_group else None

    @cached_property
    def options(self) -> pl.DataFrame | None:
        """A row for each option of each item, if the answers were marked by a key."""
        choices = self._choices
        if not choices:
            return None
        if self._sampled is not None:
            choices = choices.of_people(self._sampled)
        if self._sites:
            places = np.array([self.bank.positions.get(name, -1) for name in choices.item_ids])
            choices = choices.made_by(self._sites.of_answers(choices.people, places[choices.items]))
        return self._with_dimension(option_table(self.posteriors, choices))

    @cached_property
    def abilities(self) -> pl.DataFrame | None:
        """With several abilities, a row for each: its items, reliabilities and alpha."""
        if (sites := self._sites) is None:
            return None
        if self._priors is not None:  # Scores do not use a person's group or start.
            sites = Sites(self.bank, self._answers)
        names, scales = self.bank.dimensions, {scale.name: scale for scale in self._scales}
        own = [scales.get(name) for name in names]
        columns = {
            "dimension": names,
            "items": np.count_nonzero(self.bank.slopes, axis=0).astype(int),
            "reliability": sites.reliabilities(),
            "own_reliability": [scale.reliability if scale else np.nan for scale in own],
            "alpha": [scale.common.alpha() if scale else np.nan for scale in own],
        }
        return pl.DataFrame(columns).fill_nan(None)

    @property
    def reliability(self) -> float:
        """The empirical reliability of EAP scores. With several abilities, it is their average."""
        if self.abilities is None:
            return self._scales[0].reliability
        return float(self.abilities["reliability"].to_numpy().mean())

    @property
    def alpha(self) -> float | None:
        """Cronbach's alpha of the items that most people answered, if they have one total."""
        alpha = np.nan if self.bank.abilities else self._scales[0].common.alpha()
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
        slopes, misplaced = self._slopes, np.zeros(len(ids), dtype=bool)
        for place, cause in self._misplaced():
            misplaced[place] = True
            found.append((ids[place], "dimension", cause))
        flat = (slopes < FLAT_SLOPE) & ~(few | misplaced)
        for item in sorted(np.flatnonzero(flat), key=slopes.__getitem__):
            cause = _FALLING if slopes[item] < 0 else "barely related to the other items"
            shown = "" if self.bank.model[item] == NOMINAL else f" (a = {self.bank.a[item]:.2f})"
            found.append((ids[item], "slope", cause + shown))
        # A shared or anchored slope cannot turn negative, and so would hide a wrong key. The
        # item-rest correlation shows it instead.
        rest = self._rest_correlations
        falling = (rest * np.sqrt(people) < -1) & ~(self._estimated.slope | flat | few | misplaced)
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

    @property
    def _slopes(self) -> Floats:
        """In logits for each SD of ability. Those of reverse-worded items count as positive."""
        bank = self.bank
        sd = direction_sds(bank)[bank.abilities.direction_of] if bank.abilities else None
        signs = np.where(bank.reverse_worded, -1.0, 1.0)
        if (own := bank.model == NOMINAL).any():
            # Twice the SD of the chosen options' scores is 1 for an item that half get right.
            counts = self._counts[own]
            shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
            scores = np.nan_to_num(bank.category_scores[own, : counts.shape[1]])
            apart = scores - (shares * scores).sum(axis=1, keepdims=True)
            signs[own] *= 2 * np.sqrt((shares * apart**2).sum(axis=1))
        return np.asarray(
            signs * bank.logistic_slopes * (self._population.sd if sd is None else sd)
        )

    def _misplaced(self) -> Iterator[tuple[int, str]]:
        abilities = self.bank.abilities
        if self._sites and abilities and abilities.is_battery:
            for item, other in misplaced_items(self._sites, self.curves):
                own = abilities.names[abilities.home_of[item]]
                yield item, f"follows {abilities.names[other]} more than {own}"

    @cached_property
    def items(self) -> pl.DataFrame:
        """A row for each item, in bank order. What could not be computed is null."""
        bank, counts, curves = self.bank, self._counts, self.curves
        fitted = self._estimated.counts(bank)
        s_x2, df, p = self._from_scales(3, lambda scale: scale.common.s_x2(fitted[scale.places]))
        table = pl.DataFrame(
            {
                "item": bank.ids,
                "people": counts.sum(axis=1).round(),
                "mean": ratio((counts * category_points(bank)).sum(axis=1), counts.sum(axis=1)),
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
        table = self._with_dimension(table.fill_nan(None).cast({"people": int, "s_x2_df": int}))
        return table.join(flags, on="item", how="left", maintain_order="left")

    @property
    def cautions(self) -> list[str]:
        """Warnings about the whole bank, such as that the sample was small."""
        names, correlations = self.bank.dimensions, self.bank.correlations
        alike = [
            f"{names[one]} and {names[other]} (r = {correlations[one, other]:.2f})"
            for one, other in combinations(range(len(names)), 2)
            if abs(correlations[one, other]) >= SAME_ABILITY
        ]
        joining = (
            f"These abilities correlate so highly that they are as good as one: {some(alike)}. "
            "Their scores will hardly differ, so consider giving their items one ability."
        )
        return self._small_sample() + [joining] * bool(alike)

    def _small_sample(self) -> list[str]:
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
        bank, notes = self.bank, []
        if self._sampled is not None:
            notes.append(
                f"The diagnostics use a random {len(self._sampled):,} of the "
                f"{len(self._everyone):,} people; --sample sets how many answers."
            )
        if bank.abilities and not self._choices and (self._slopes < -FLAT_SLOPE).any():
            notes.append(
                "Tests do not use a right-or-wrong item whose slope is negative. If it is a "
                f"reverse-worded statement, put yes in a column {REVERSE_WORDED} of the questions."
            )
        if self._scales and bank.reverse_worded.any():
            notes.append("Reverse-worded items count backwards in totals and their correlations.")
        if has_nominal(bank):
            notes.append(
                "A nominal item's score here is the rank of the chosen option's slope. Means, "
                "alpha and item-rest correlations count right answers, where there is a key."
            )
        notes += self._notes_on_totals()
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

    def _notes_on_totals(self) -> list[str]:
        if not self._scales:
            return [
                "Items that load on several abilities have no total score to match people on, so "
                f"S-X², alpha{', DIF' * bool(self.groups)} and item-rest correlations are not "
                "computed. Nor is it checked whether an item belongs to other abilities."
            ]
        names: dict[str, list[str]] = {}
        for scale in self._scales:
            if note := scale.note:
                names.setdefault(note, []).append(scale.name or "")
        return [
            note if len(own) == len(self._scales) else f"For {some(own)}, {note}"
            for note, own in names.items()
        ]

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        return {
            "reliability": self.reliability,
            "alpha": self.alpha,
            **({} if self.abilities is None else {"by_dimension": self.abilities.to_dicts()}),
            **({"reference_group": self.groups.names[0]} if self.groups else {}),
            "flags": self.flags.to_dicts(),
            "cautions": self.cautions,
            "notes": self.notes,
        }
