"""Computerized adaptive testing: Owen's Bayesian procedure on an exact rapid item search."""

from importlib import import_module

from owencat.version import __version__ as __version__

# Each name is imported when first used, so that a command pays only for what it needs.
# Type checkers read __init__.pyi instead, which `make api` writes from this list.
_HOMES = {
    "AdaptiveTest": "api.adaptive_test",
    "score": "api.adaptive_test",
    "calibrate": "api.calibration",
    "link": "api.calibration",
    "person_fit": "api.calibration",
    "agreement": "api.analyses",
    "compare": "api.analyses",
    "subscores": "api.analyses",
    "person_reports": "api.person_reports",
    "change": "api.change",
    "best_form": "api.forms",
    "sum_table": "api.forms",
    "report": "reports.report",
    "reproduce": "studies.reproduce",
    "Profile": "studies.profile",
    "plot_agreement": "reports.plots",
    "plot_by_ability": "reports.plots",
    "plot_differences": "reports.plots",
    "plot_estimates": "reports.plots",
    "plot_full_scores": "reports.plots",
    "plot_path": "reports.person_plots",
    "plot_profile": "reports.person_plots",
    "plot_saving": "reports.plots",
    "plot_content": "reports.bank_plots",
    "plot_exposure": "reports.bank_plots",
    "plot_information": "reports.bank_plots",
    "plot_items": "reports.bank_plots",
    "plot_item_fit": "reports.calibration",
    "Attempt": "cat.attempt",
    "Item": "cat.attempt",
    "Bank": "cat.bank",
    "expected_scores": "api.curves",
    "information": "api.curves",
    "probabilities": "api.curves",
    "Design": "cat.design",
    "InputError": "common.errors",
    "Situation": "cat.chooser",
    "Standing": "cat.chooser",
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


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'owencat' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"owencat.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
