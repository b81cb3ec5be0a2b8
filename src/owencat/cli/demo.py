"""`owencat demo`: the main job, on Urry's ideal bank B."""

from argparse import ArgumentParser, Namespace

from owencat.cli.show import print_table

_SEED = 1971
_ABILITY = 0.8
_EXAMINEES = 20_000


def configure(parser: ArgumentParser) -> None:
    """The demo takes no arguments."""


def run(args: Namespace) -> None:
    """One test step by step, and then a study."""
    from owencat.api import AdaptiveTest
    from owencat.studies.fixed_form import number_right_validity
    from owencat.studies.populations import draw_responses

    test = AdaptiveTest("urry-b")
    bank, attempt = test.bank, test.start(seed=_SEED)
    answers, difficulties = draw_responses(bank, _ABILITY, _SEED)[0], []
    while (item := attempt.next_item()) is not None:
        difficulties.append(float(bank.b[item.place]))
        attempt.answer(item.id, answers[item.place])
    print(f"The bank is Urry's (1971) bank B: {len(bank)} items with made-up, ideal parameters.")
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
    print(
        f"\nReported score {result.theta:.2f}, SE {result.se:.2f}, 95% interval "
        f"{result.lower:.2f} to {result.upper:.2f}, from {result.items} items."
    )

    goal, rows = number_right_validity(bank), []
    for length in range(1, len(bank) + 1):
        study = AdaptiveTest(bank, max_items=length).simulate(_EXAMINEES, seed=_SEED).summary()
        if length % 5 == 0 or study["validity"] >= goal:
            rows.append((length, study["validity"], study["rmse"]))
        if study["validity"] >= goal:
            break
    print_table(f"{_EXAMINEES:,} simulated examinees", ["items", "validity", "RMSE"], rows)
    print(
        f"\nAll {len(bank)} items, scored by number right, have a validity of {goal:.3f}.\n"
        f"The adaptive test matches that with {length} items, and so saves "
        f"{1 - length / len(bank):.0%} of them."
    )
