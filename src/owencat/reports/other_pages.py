"""The reports of a comparison, a bank check and the papers' studies."""

from dataclasses import replace
from typing import cast

from owencat.common.display import Table, counted
from owencat.reports import bank_plots, plots
from owencat.reports.page import Page
from owencat.reports.study_page import BANDS, CAPTIONS, INFORMATION, information_of, settings_of
from owencat.studies.bank_check import BankCheck, models_in_words
from owencat.studies.compare import Comparison
from owencat.studies.ranking import CRITERIA
from owencat.studies.reproduce import Reproduction

_MOST_BANKS_DRAWN = 6


def comparison_page(comparison: Comparison, title: str, command: str) -> Page:
    """Build the report of a comparison: the figures, their differences, and the fixed form."""
    page, tests = Page(title, comparison.findings()), comparison.tests
    figures, differences, *by_ability = comparison.tables()
    page.section("The tests")
    page.table(figures)
    if differences.rows:
        page.section(
            "Paired differences",
            "Each examinee takes every test, and gives the same answer whenever they meet the "
            "same item of a bank. Chance then partly cancels out of a difference.",
        )
        caption = (
            "With 95% intervals, widened for the number of comparisons. "
            f"The baseline is {next(iter(tests))}."
        )
        for name in CRITERIA:
            if any(name in test.differences for test in tests.values()):
                page.figure(
                    plots.plot_differences(comparison, cast(plots.Statistic, name)), caption
                )
        page.table(differences)
    too_many = len(tests) > plots.MOST_LINES
    drawn = f" The first {plots.MOST_LINES} tests are drawn." if too_many else ""
    page.section("Measurement by theta", BANDS + drawn)
    if by_ability:
        _add_abilities(page, comparison, by_ability)
    for name, caption in {} if by_ability else CAPTIONS.items():
        if any(test.profile and name in test.figures for test in tests.values()):
            page.figure(plots.plot_by_ability(comparison, name), caption)
    for name, saving in list(comparison.savings.items())[:_MOST_BANKS_DRAWN]:
        whose = f" of “{name}”" if len(comparison.savings) > 1 else ""
        page.section(f"The bank{whose}, and its fixed form", str(saving))
        caption = f"Fixed lengths, by the rule “{saving.select}”, with no limits on items."
        page.figure(plots.plot_saving(saving), caption)
        if (test := tests[name]).profile:
            curve = information_of(test.study, test.profile)
            page.figure(bank_plots.plot_information(curve), INFORMATION)
            gaps = curve.findings(*test.profile.distribution)
            page.findings += [f"{name}: {sentence}" if whose else sentence for sentence in gaps]
    facts = {name: settings_of(test.study) for name, test in tests.items()}
    first, *_ = facts.values()
    common = {k: v for k, v in first.items() if all(own.get(k) == v for own in facts.values())}
    own = {
        f"{name}: {key}": value
        for name, settings in facts.items()
        for key, value in settings.items()
        if key not in common
    }
    page.how_to_repeat(common | own, command)
    return page


def _add_abilities(page: Page, comparison: Comparison, tables: list[Table]) -> None:
    """Plot the error on each ability, and then add the tables about several abilities."""
    tests = comparison.tests.values()
    names = list(
        dict.fromkeys(n for t in tests for n, own in t.by_dimension.items() if own.profile)
    )
    if len(names) > plots.MOST_LINES:
        page.text(f"The first {plots.MOST_LINES} abilities are drawn.")
    for name in names[: plots.MOST_LINES]:
        page.figure(plots.plot_by_ability(comparison, "rmse", dimension=name), CAPTIONS["rmse"])
    for table in tables:
        if table.rows:
            page.section(table.title)
            page.table(replace(table, title=""))


def bank_page(check: BankCheck, title: str, command: str) -> Page:
    """Build the report of a bank check: where the bank can measure, and its suspect items."""
    bank, summary = check.bank, check.summary()
    models = models_in_words(summary["models"])
    usable = f"The bank's items are {models}. A test can select {summary['selectable']:,} of them."
    page = Page(title, [usable, *check.findings()])
    suspects, *tables = check.tables()
    if check.by_ability:
        page.section("The abilities")
        for table in tables:
            page.table(table)
        # Where items load on several abilities, each ability is checked with all of them.
        if shared := bank.abilities is not None and not bank.abilities.is_battery:
            caption = "Each item's slope and location are along its own mixture of the abilities."
            page.figure(bank_plots.plot_items(bank), caption)
        for name, own in check.by_ability.items():
            _where_it_measures(page, own, f"Where it measures {name}", with_items=not shared)
    else:
        _where_it_measures(page, check, "Where it measures")
    if suspects.rows:
        odd = len({item for ids in check.suspects.values() for item in ids})
        page.findings.append(f"Look again at {counted(odd, 'item')} with suspect parameters.")
        page.section("Suspect items")
        page.table(Table("", suspects.header, suspects.rows))
    else:
        page.findings.append("No item's parameters look suspect.")
    facts = {"metric": bank.metric, "fingerprint": bank.fingerprint, **dict(check.settings)}
    targets = {name: own.target_se for name, own in check.by_ability.items()}
    page.how_to_repeat(facts | {"se": targets or check.target_se}, command)
    return page


def _where_it_measures(page: Page, check: BankCheck, heading: str, with_items: bool = True) -> None:
    people = "a normal population with mean {:z.3g} and SD {:.3g}".format(*check.population)
    page.section(heading, f"Shares of people are for {people}.")
    if check.bank.selectable.any():
        page.figure(bank_plots.plot_information(check.curve_to_plot()), INFORMATION)
    if with_items:
        page.figure(bank_plots.plot_items(check.bank), "Items with the same parameters overlap.")
    page.table(check.tables()[1], half=not with_items)


def reproduction_page(reproduction: Reproduction, title: str, command: str) -> Page:
    """Build the report of the papers' studies, with a section for each table and open question."""
    page = Page(title)
    for heading, findings, table in reproduction.parts.values():
        page.section(heading, " ".join(findings))
        page.table(table)
    page.how_to_repeat({"seed": reproduction.seed}, command)
    return page
