"""The report of a simulation or a replay."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from owencat.cat.engine import Engine
from owencat.cat.records import SIMULATE
from owencat.cat.results import decision_names
from owencat.cat.words import in_words
from owencat.common.arrays import Floats
from owencat.common.display import Number, Table, counted, cross_table
from owencat.reports import bank_plots, person_plots, plots
from owencat.reports.findings import study_findings
from owencat.reports.page import Page
from owencat.studies.agreement import Agreement
from owencat.studies.measured_range import InformationCurve
from owencat.studies.plausible.tables import population_tables
from owencat.studies.profile import Profile
from owencat.studies.runner import run_study
from owencat.studies.study import Study
from owencat.studies.summary import content_table, route_table, summary_table
from owencat.studies.tasks import Task

BANDS = "Shaded bands are 95% intervals for the error that comes of having only so many examinees."
INFORMATION = "An SE is about 1/√(information + 1/SD²), where SD is that of the prior, if any."
CAPTIONS: dict[plots.Statistic, str] = {
    "bias": "A Bayesian score is drawn towards the prior's mean, most where the items say least.",
    "rmse": "The root mean square of the estimate less the true theta.",
    "se": "The precision that the test reports.",
    "coverage": "How often the reported interval holds the true theta.",
    "items": "How many scored items the examinees get.",
    "accuracy": "Next to a cut score, no test can do much better than chance.",
}
_EXAMPLE_QUANTILES = (0.05, 0.35, 0.65, 0.95)
_MOST_USED_SHOWN = 10
_MOST_CONTENT_DRAWN = 60


def study_page(
    study: Study, profile: Profile, agreement: Agreement | None, title: str, command: str
) -> Page:
    """Build the report from running totals, so that the page does not grow with the study."""
    summary = study.summary()
    page = Page(title)
    page.section("Summary")
    if beside := bool(profile) and profile.simulated:
        shown = f"{profile.sample.shape[1]:,} of {counted(len(study), 'examinee')}"
        caption = f"{shown}. On the dotted line, a score is exact."
        page.figure(plots.plot_estimates(profile), caption)
    page.table(summary_table("", summary), half=beside)
    if profile:
        curve = information_of(study, profile)
        page.findings = study_findings(study, profile, curve)
        if agreement and agreement.by_length:
            page.findings[1:1] = agreement.findings()
            _add_agreement(page, agreement)
        add_population(page, summary)
        _add_measurement(page, profile)
        add_decisions(page, study, profile)
        page.section("The bank")
        page.figure(bank_plots.plot_information(curve), INFORMATION)
        page.figure(bank_plots.plot_items(study), "Items with the same parameters overlap.")
        if study.kind != "score":
            add_item_use(page, study, summary)
            _add_examples(page, agreement.study if agreement else study, profile)
    else:
        page.findings = ["Nobody answered an item, so there are no scores."]
    page.how_to_repeat(settings_of(study), command)
    return page


def settings_of(study: Study) -> dict[str, Any]:
    """The settings that repeat a study: the main options in force, and any others that were set."""
    summary, design = study.summary(), study.design
    bank = "{items:,} items, metric {metric}, fingerprint {fingerprint}".format(**summary["bank"])
    run = {name: summary[name] for name in ("seed", "examinees") if name in summary}
    main: dict[str, Any] = {"scoring": design.scoring, "prior": design.prior}
    if study.kind != "score":
        main |= {"select": design.select, "se": design.target_se, "max_items": design.longest}
        main["stall"] = design.stalls or None  # Giving se and max_items would turn it off.
    facts = {"bank": bank, **run, **main, **summary["settings"]}
    return {name: value for name, value in facts.items() if value is not None}


def information_of(study: Study, profile: Profile, dimension: str = "") -> InformationCurve:
    """The bank's information, over the abilities of nearly all these people.

    In a battery, it is that of one ability's own items, and `profile` is that ability's.
    """
    bank, engine, (_, prior_sd) = study.bank, study.engine, study.design.prior
    usable = engine.constraints.usable if isinstance(engine, Engine) else bank.a != 0
    summary = study.summary()
    if bank.abilities:
        place, summary = bank.dimensions.index(dimension), summary["by_dimension"][dimension]
        usable, prior_sd = usable[bank.abilities.home_of == place], float(engine.priors[place, 1])
        bank = bank.dimension(dimension)
    # The unit should not shrink with a narrow prior, nor stretch with a vague one.
    unit = max(min(prior_sd, float(bank.b.std())), bank.usual_prior[1])
    (mean, sd), (abilities, _) = profile.spread, profile.distribution
    low, high = max(mean - 3.5 * sd, abilities[0]), min(mean + 3.5 * sd, abilities[-1])
    span = min(low, mean - 3 * unit), max(high, mean + 3 * unit)
    prior_sd = prior_sd if study.design.scoring_rule.uses_prior else math.inf
    length = round(summary["length"]["mean"])
    return InformationCurve.of(bank, usable, span, length, unit, prior_sd)


def _add_agreement(page: Page, agreement: Agreement) -> None:
    page.section(
        "Agreement with the full test",
        "The start of each adaptive test is scored, and held against all the person's answers.",
    )
    page.figure(plots.plot_agreement(agreement), "Tests that have ended keep their last score.")
    page.figure(plots.plot_full_scores(agreement), "On the dotted line, the two scores are equal.")
    for table in agreement.tables():
        page.table(table)


def add_population(page: Page, summary: dict[str, Any]) -> None:
    """Add the figures from plausible values, if the study has any."""
    if tables := population_tables(summary):
        page.section(
            "The population",
            "People's own scores misstate a population's spread, and the gaps between its groups. "
            "These figures come from plausible values, which do not.",
        )
    for table in tables:
        page.table(table)


def _add_measurement(page: Page, profile: Profile) -> None:
    page.section("Measurement by theta", BANDS)
    for name, caption in CAPTIONS.items():
        if name in ("se", "items") or (profile.simulated and name != "accuracy"):
            page.figure(plots.plot_by_ability(profile, name), caption)
    page.table(profile.table())


def add_decisions(page: Page, study: Study, profile: Profile) -> None:
    """Add how often a simulation's decisions are right. `profile` is of the score that decides."""
    if not (profile.simulated and study.design.cuts):
        return
    cuts = ", ".join(f"{cut:g}" for cut in study.design.cuts)
    decider = "the composite" if study.dimensions else "theta"
    page.section("Classification", f"Decisions at these cut scores on {decider}: {cuts}.")
    page.figure(plots.plot_by_ability(profile, "accuracy"), CAPTIONS["accuracy"])
    names = [in_words("decision", name) for name in decision_names(study.design)]
    shares = profile.decisions / profile.decisions.sum()
    table = cross_table("Shares of all examinees", "In truth", "Decided", names, shares)
    page.table(table, half=len(names) <= 3)


def add_item_use(page: Page, study: Study, summary: dict[str, Any]) -> None:
    """Add the items' exposure, and any content targets."""
    bank, exposure = study.bank, study.exposure * ~study.engine.roles.columns["pretest"]
    page.section("Item use")
    overlap = Number(summary["overlap"], ".1%")
    caption = f"Never used: {summary['unused_items']:,}. Overlap between two tests: {overlap}."
    if study.design.pretest:
        caption += " Pretest items are drawn too, but are not in the table."
    if "cap" in summary and study.design.first_item is not None:
        caption += " The cap does not apply to the first item."
    page.figure(bank_plots.plot_exposure(study), caption)
    rows = [
        (bank.id_of(item), float(bank.a[item]), float(bank.b[item]), Number(exposure[item], ".1%"))
        for item in np.argsort(-exposure, kind="stable")[:_MOST_USED_SHOWN].tolist()
        if exposure[item]
    ]
    page.table(Table("The most used", ["Item", "a", "b", "Exposure"], rows, digits=2), half=True)
    if (routes := route_table(summary)).rows:
        page.section("Routes")
        page.table(replace(routes, title=""))
    if (content := content_table(summary)).rows:
        page.section("Content")
        if len(content.rows) <= _MOST_CONTENT_DRAWN:
            page.figure(
                bank_plots.plot_content(study),
                "Each row is a count of items, or the sum or mean that its name gives.",
            )
        page.table(replace(content, title=""))


def examples_of(study: Study, profile: Profile) -> tuple[Study, list[int]]:
    """A study and the places of a few people in it, from low to high. There may be none."""
    if profile.simulated:
        seen = [profile.measures[name] for name in study.dimensions] or [profile]
        if not all(seen):
            return study, []
        if study.dimensions:
            # The abilities' samples are of the same people, if everyone has a score on each.
            size = min(own.sample.shape[1] for own in seen)
            sample = np.column_stack([own.sample[0, :size] for own in seen])
            abilities = sample[_spread_through(sample.mean(axis=1))]
        else:
            abilities = np.quantile(profile.sample[0], _EXAMPLE_QUANTILES).round(2)
        priors = study.engine.priors[None]
        task = Task(SIMULATE, len(abilities), priors, study.seed, abilities=abilities, trace=True)
        return run_study(study.engine, task, threads=1), list(range(len(abilities)))
    if study.kept is None or not study.items.any():
        return study, []
    answered = np.flatnonzero(study.items)
    levels = np.nanmean(study.theta[answered].reshape(len(answered), -1), axis=1)
    return study, answered[_spread_through(levels)].tolist()


def _spread_through(levels: Floats) -> list[int]:
    ranked = np.argsort(levels, kind="stable")
    return list(dict.fromkeys(int(ranked[int(q * len(ranked))]) for q in _EXAMPLE_QUANTILES))


def whose_examples(profile: Profile) -> str:
    """Say who the people of `examples_of` are."""
    if profile.simulated:
        return "Further examinees, simulated on the design's own bank and prior, from low to high."
    return "Some of the people, from low to high."


def _add_examples(page: Page, study: Study, profile: Profile) -> None:
    (study, people), whose = examples_of(study, profile), whose_examples(profile)
    if not people or study.rows.path is None:
        return
    page.section(
        "Some examinees",
        f"{whose} The band is the 95% interval of Owen's running estimate. Each mark is an item, "
        "at its location b.",
    )
    # A report may be passed to others, so the people are numbered and not named.
    for number, person in enumerate(people, 1):
        score = f"{study.theta[person]:z.2f} (SE {study.se[person]:.2f})"
        path = person_plots.plot_path(study, person, name=str(number))
        page.figure(path, f"The reported score is {score}.")
