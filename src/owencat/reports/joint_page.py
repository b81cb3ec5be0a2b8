"""The report of a study of several abilities."""

from collections.abc import Mapping

from owencat.cat.abilities import COMPOSITE
from owencat.common.display import Table
from owencat.reports import bank_plots, person_plots, plots, style
from owencat.reports.findings import joint_findings
from owencat.reports.page import Page
from owencat.reports.study_page import (
    BANDS,
    CAPTIONS,
    INFORMATION,
    add_decisions,
    add_item_use,
    add_population,
    examples_of,
    information_of,
    settings_of,
    whose_examples,
)
from owencat.studies.agreement import Agreement
from owencat.studies.measured_range import InformationCurve
from owencat.studies.profile import Profile
from owencat.studies.study import Study
from owencat.studies.subscores import Subscores, why_no_subscores
from owencat.studies.summary import ability_table, summary_table

MOST_IN_DETAIL = 8
"""With more abilities than this, a page has no section for each."""


def joint_page(
    study: Study,
    profile: Profile,
    agreement: Agreement | None,
    subscores: Subscores | None,
    title: str,
    command: str,
) -> Page:
    """Build the report from running totals, so that the page does not grow with the study."""
    summary, abilities = study.summary(), study.bank.abilities
    assert abilities is not None
    page = Page(title, ["Nobody answered an item, so there are no scores."])
    page.section("Summary")
    page.table(summary_table("", summary))
    page.table(ability_table(summary))
    if len(abilities) <= MOST_IN_DETAIL:
        names, rows = abilities.names, abilities.correlations.tolist()
        cells = [[name, *row] for name, row in zip(names, rows, strict=True)]
        page.table(Table("The correlations that the test assumes", ["", *names], cells, digits=2))
    if profile:
        scored = {name: own for name, own in profile.measures.items() if own}
        split = [name for name in abilities.names if name in scored and abilities.is_battery]
        curves = {name: information_of(study, scored[name], name) for name in split}
        page.findings = joint_findings(study, profile, curves)
        _add_profiles(page, agreement.study if agreement else study, profile)
        _add_subscores(page, study, subscores)
        if agreement and agreement.by_length:
            _add_agreement(page, agreement)
        add_population(page, summary)
        _add_measurement(page, scored, profile.simulated)
        if study.design.cuts and COMPOSITE in scored:
            add_decisions(page, study, scored[COMPOSITE])
        for name, own in scored.items() if len(abilities) <= MOST_IN_DETAIL else ():
            _add_ability(page, study, name, own, curves.get(name), agreement)
        if study.kind != "score":
            add_item_use(page, study, summary)
    page.how_to_repeat(settings_of(study), command)
    return page


def _add_profiles(page: Page, study: Study, profile: Profile) -> None:
    study, people = examples_of(study, profile)
    if people:
        page.section("Some profiles", whose_examples(profile))
    # A report may be passed to others, so the people are numbered and not named.
    for number, person in enumerate(people, 1):
        figure = person_plots.plot_profile(study, person, name=str(number))
        page.figure(figure, f"Items answered: {study.items[person]:,}.")


def _add_subscores(page: Page, study: Study, subscores: Subscores | None) -> None:
    page.section(
        "What the subscores add",
        "A subscore is worth reporting if it says more about its ability than the total does. The "
        "total rests on more items, so it can win where the abilities are much alike.",
    )
    if subscores is None:
        page.text(f"This is not measured here: {why_no_subscores(study)}.")
        return
    page.findings[1:1] = subscores.findings()
    for table in subscores.tables():
        page.table(table)


def _add_agreement(page: Page, agreement: Agreement) -> None:
    page.findings[1:1] = agreement.findings()
    page.section(
        "Agreement with the full test",
        "The start of each adaptive test is scored, and held against all the person's answers.",
    )
    if len(agreement.by_dimension) <= plots.MOST_LINES:
        page.figure(plots.plot_agreement(agreement), "Tests that have ended keep their last score.")
    for table in agreement.tables():
        page.table(table)


def _add_measurement(page: Page, profiles: Mapping[str, Profile], simulated: bool) -> None:
    """Draw a line for each ability. Many abilities get one statistic, a few to a plot."""
    page.section("Measurement by theta", f"Each ability is drawn against its own theta. {BANDS}")
    names, at_once = list(profiles), len(style.COLOURS)
    statistics: list[plots.Statistic] = ["rmse", "bias", "se", "coverage", "items"]
    statistics = statistics if simulated else ["se", "items"]
    for statistic in statistics if len(names) <= 2 * at_once else statistics[:1]:
        for start in range(0, len(names), at_once):
            drawn = {name: profiles[name] for name in names[start : start + at_once]}
            page.figure(plots.plot_profiles_by_ability(drawn, statistic), CAPTIONS[statistic])


def _add_ability(
    page: Page,
    study: Study,
    name: str,
    profile: Profile,
    curve: InformationCurve | None,
    agreement: Agreement | None,
) -> None:
    page.section(f"Ability: {name}" if name in study.dimensions else "The composite")
    if profile.simulated:
        page.figure(plots.plot_estimates(profile), "On the dotted line, a score is exact.")
    if agreement and agreement.by_dimension[name].by_length:
        figure = plots.plot_full_scores(agreement.by_dimension[name])
        page.figure(figure, "On the dotted line, the two scores are equal.")
    if curve:
        borrowed = " Borrowing from other abilities makes it smaller." * study.design.borrow
        page.figure(bank_plots.plot_information(curve, dimension=name), INFORMATION + borrowed)
    if name in study.dimensions:
        figure = bank_plots.plot_items(study, dimension=name)
        page.figure(figure, "Items with the same parameters overlap.")
    page.table(profile.table())
