"""Write any result as a page."""

from owencat.calibration.linking import Link
from owencat.calibration.result import Calibration
from owencat.cat.bank import Bank
from owencat.common.argument_types import FilePath
from owencat.common.errors import InputError
from owencat.reports.calibration import calibration_page
from owencat.reports.joint_page import joint_page
from owencat.reports.link_page import link_page
from owencat.reports.other_pages import bank_page, comparison_page, reproduction_page
from owencat.reports.page import check_report
from owencat.reports.study_page import study_page
from owencat.studies.agreement import Agreement
from owencat.studies.bank_check import BankCheck, check_bank
from owencat.studies.compare import Comparison
from owencat.studies.profile import Profile
from owencat.studies.reproduce import Reproduction
from owencat.studies.study import Study
from owencat.studies.subscores import Subscores, measure_subscores

_TITLES = {"simulate": "Simulation", "replay": "Replay", "score": "Scores"}


def report(
    result: Study | Agreement | Comparison | BankCheck | Bank | Reproduction | Calibration | Link,
    path: FilePath,
    *,
    title: str = "",
    command: str = "",
    profile: Profile | None = None,
    agreement: Agreement | None = None,
    subscores: Subscores | None = None,
) -> None:
    """Write a result as one self-contained HTML page.

    Args:
        result: what to report on. A bank is first checked with `check_bank`.
        path: the file to write.
        title: the page's heading. By default it names the kind of result.
        command: a command that the page shows as the way to repeat the result.
        profile: for a study run with `keep=False`, the `Profile` that watched it.
        agreement: for a replay, its agreement with the full test.
        subscores: for a battery, what `subscores` found. By default they come from the study, if
            it has what they need.
    """
    check_report(path)
    if isinstance(result, Bank):
        result = check_bank(result)
    if isinstance(result, Agreement):
        agreement = result
        result = agreement.study
    if isinstance(result, Study):
        if result.tally.name:
            raise InputError("a report is of a whole study, and shows each ability; give that")
        if profile is None and result.kept is None:
            raise InputError(
                "this study kept no rows; make profile = Profile(), run the study with "
                "watchers=[profile], and pass profile=profile here"
            )
        profile = Profile.of(result) if profile is None else profile
        title = title or _TITLES[result.kind]
        if result.dimensions:
            subscores = subscores or measure_subscores(agreement.study if agreement else result)
            page = joint_page(result, profile, agreement, subscores, title, command)
        else:
            page = study_page(result, profile, agreement, title, command)
    elif isinstance(result, Comparison):
        page = comparison_page(result, title or "Comparison", command)
    elif isinstance(result, BankCheck):
        page = bank_page(result, title or "Bank check", command)
    elif isinstance(result, Reproduction):
        page = reproduction_page(result, title or "The papers' figures and ours", command)
    elif isinstance(result, Calibration):
        page = calibration_page(result, title or "Calibration", command)
    elif isinstance(result, Link):
        page = link_page(result, title or "Link", command)
    else:
        raise InputError(f"there is no report for a {type(result).__name__}")
    page.write(path)
