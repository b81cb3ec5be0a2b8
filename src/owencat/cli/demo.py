"""`owencat demo`: one adaptive test and a simulation, on Urry's ideal bank B."""

import os
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from owencat.cli.reporting import add_report, check_report, write_report
from owencat.cli.show import print_table, say, show
from owencat.common.display import Table

_SEED = 1971
_ABILITY = 0.8
_EXAMINEES = 20_000
_REPORT = "owencat-demo.html"


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_report(parser)


def run(args: Namespace) -> None:
    """Show one test step by step, and then a simulation of many."""
    from owencat.api.adaptive_test import AdaptiveTest
    from owencat.studies.fixed_form import find_saving
    from owencat.studies.populations import draw_responses

    check_report(args)
    test = AdaptiveTest("urry-b")
    bank, attempt = test.bank, test.start(seed=_SEED)
    answers, difficulties = draw_responses(bank, _ABILITY, _SEED)[0], []
    while (item := attempt.next_item()) is not None:
        difficulties.append(float(bank.b[item.place]))
        attempt.answer(item.id, answers[item.place])
    say(f"The bank is Urry's (1971) bank B: {len(bank)} items with made-up, ideal parameters.")
    print_table(
        f"One simulated examinee, whose true ability is {_ABILITY}",
        ["step", "item", "difficulty", "answer", "theta", "se"],
        [
            (
                step.step,
                int(step.item),
                b,
                "right" if step.response else "wrong",
                step.theta,
                step.se,
            )
            for step, b in zip(attempt.trace, difficulties, strict=True)
        ],
        2,
    )
    result = attempt.result
    say(
        f"\nReported score {result.theta:.2f}, SE {result.se:.2f}, 95% interval "
        f"{result.lower:.2f} to {result.upper:.2f}, from {result.items} items."
    )

    study = test.simulate(_EXAMINEES, seed=_SEED)
    assert study.true_theta is not None
    saving = find_saving(bank, test.design, study.true_theta, _SEED)
    title = f"{_EXAMINEES:,} simulated examinees"
    rows = [(n, r) for n, r in saving.tried.items() if n % 5 == 0 or n == saving.length]
    show([Table(title, ["items", "validity"], rows)], [str(saving)])

    if args.report is None:
        folder = Path.cwd() if os.access(".", os.W_OK) else Path(tempfile.mkdtemp())
        args.report = str(folder / _REPORT)
    command = f"owencat simulate urry-b --examinees {_EXAMINEES} --seed {_SEED}"
    write_report(
        args, study, title="Simulation on Urry's bank B (made-up parameters)", command=command
    )
