"""Computerized adaptive testing: Owen's Bayesian procedure on an exact rapid item search."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from owencat.version import __version__ as __version__

# Each name is imported when first used, so that a command pays only for what it needs.
_HOMES = {
    "AdaptiveTest": "api.adaptive_test",
    "score": "api.adaptive_test",
    "calibrate": "api.calibration",
    "link": "api.calibration",
    "person_fit": "api.calibration",
    "agreement": "api.analyses",
    "compare": "api.analyses",
    "report": "reports.report",
    "reproduce": "studies.reproduce",
    "Profile": "studies.profile",
    "plot_agreement": "reports.plots",
    "plot_by_ability": "reports.plots",
    "plot_differences": "reports.plots",
    "plot_estimates": "reports.plots",
    "plot_full_scores": "reports.plots",
    "plot_path": "reports.plots",
    "plot_saving": "reports.plots",
    "plot_content": "reports.bank_plots",
    "plot_exposure": "reports.bank_plots",
    "plot_information": "reports.bank_plots",
    "plot_items": "reports.bank_plots",
    "plot_item_fit": "reports.calibration",
    "Attempt": "cat.attempt",
    "Item": "cat.attempt",
    "Bank": "cat.bank",
    "expected_scores": "cat.curves",
    "information": "cat.curves",
    "probabilities": "cat.curves",
    "Design": "cat.design",
    "InputError": "common.errors",
    "Situation": "cat.chooser",
    "Responses": "cat.responses",
    "Result": "cat.results",
    "generate_bank": "cat.synthetic",
    "write_bank": "io.bank_output",
    "read_bank": "io.banks",
    "write_table": "io.output",
    "read_responses": "io.responses",
    "check_bank": "studies.bank_check",
    "response_patterns": "studies.patterns",
    "draw_responses": "studies.populations",
    "Study": "studies.study",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from owencat.api.adaptive_test import AdaptiveTest as AdaptiveTest
    from owencat.api.adaptive_test import score as score
    from owencat.api.analyses import agreement as agreement
    from owencat.api.analyses import compare as compare
    from owencat.api.calibration import calibrate as calibrate
    from owencat.api.calibration import link as link
    from owencat.api.calibration import person_fit as person_fit
    from owencat.cat.attempt import Attempt as Attempt
    from owencat.cat.attempt import Item as Item
    from owencat.cat.bank import Bank as Bank
    from owencat.cat.chooser import Situation as Situation
    from owencat.cat.curves import expected_scores as expected_scores
    from owencat.cat.curves import information as information
    from owencat.cat.curves import probabilities as probabilities
    from owencat.cat.design import Design as Design
    from owencat.cat.responses import Responses as Responses
    from owencat.cat.results import Result as Result
    from owencat.cat.synthetic import generate_bank as generate_bank
    from owencat.common.errors import InputError as InputError
    from owencat.io.bank_output import write_bank as write_bank
    from owencat.io.banks import read_bank as read_bank
    from owencat.io.output import write_table as write_table
    from owencat.io.responses import read_responses as read_responses
    from owencat.reports.bank_plots import plot_content as plot_content
    from owencat.reports.bank_plots import plot_exposure as plot_exposure
    from owencat.reports.bank_plots import plot_information as plot_information
    from owencat.reports.bank_plots import plot_items as plot_items
    from owencat.reports.calibration import plot_item_fit as plot_item_fit
    from owencat.reports.plots import plot_agreement as plot_agreement
    from owencat.reports.plots import plot_by_ability as plot_by_ability
    from owencat.reports.plots import plot_differences as plot_differences
    from owencat.reports.plots import plot_estimates as plot_estimates
    from owencat.reports.plots import plot_full_scores as plot_full_scores
    from owencat.reports.plots import plot_path as plot_path
    from owencat.reports.plots import plot_saving as plot_saving
    from owencat.reports.report import report as report
    from owencat.studies.bank_check import check_bank as check_bank
    from owencat.studies.patterns import response_patterns as response_patterns
    from owencat.studies.populations import draw_responses as draw_responses
    from owencat.studies.profile import Profile as Profile
    from owencat.studies.reproduce import reproduce as reproduce
    from owencat.studies.study import Study as Study


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'owencat' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"owencat.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
