"""Computerized adaptive testing: Owen's Bayesian procedure on an exact rapid item search."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from owencat.version import __version__ as __version__

# Each name is imported when first used, so that a command pays only for what it needs.
_HOMES = {
    "AdaptiveTest": "api",
    "score": "api",
    "calibrate": "calibrating",
    "link": "calibrating",
    "person_fit": "calibrating",
    "agreement": "analyses",
    "compare": "analyses",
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
    "Attempt": "core.attempt",
    "Item": "core.attempt",
    "Bank": "core.bank",
    "expected_scores": "core.curves",
    "information": "core.curves",
    "probabilities": "core.curves",
    "Design": "core.design",
    "InputError": "core.errors",
    "Situation": "core.outside",
    "Responses": "core.responses",
    "Result": "core.results",
    "generate_bank": "core.synthetic",
    "write_bank": "files.bank_output",
    "read_bank": "files.banks",
    "write_table": "files.output",
    "read_responses": "files.responses",
    "check_bank": "studies.bank_check",
    "response_patterns": "studies.patterns",
    "draw_responses": "studies.populations",
    "Study": "studies.study",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from owencat.analyses import agreement as agreement
    from owencat.analyses import compare as compare
    from owencat.api import AdaptiveTest as AdaptiveTest
    from owencat.api import score as score
    from owencat.calibrating import calibrate as calibrate
    from owencat.calibrating import link as link
    from owencat.calibrating import person_fit as person_fit
    from owencat.core.attempt import Attempt as Attempt
    from owencat.core.attempt import Item as Item
    from owencat.core.bank import Bank as Bank
    from owencat.core.curves import expected_scores as expected_scores
    from owencat.core.curves import information as information
    from owencat.core.curves import probabilities as probabilities
    from owencat.core.design import Design as Design
    from owencat.core.errors import InputError as InputError
    from owencat.core.outside import Situation as Situation
    from owencat.core.responses import Responses as Responses
    from owencat.core.results import Result as Result
    from owencat.core.synthetic import generate_bank as generate_bank
    from owencat.files.bank_output import write_bank as write_bank
    from owencat.files.banks import read_bank as read_bank
    from owencat.files.output import write_table as write_table
    from owencat.files.responses import read_responses as read_responses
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
