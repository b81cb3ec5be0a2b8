"""Urry (1971), Individualized Testing by Bayesian Estimation: its tables and its open question."""

import math
from typing import Any

import numpy as np

from owencat.assembly.engine import build_engine
from owencat.cat.attempt import Attempt
from owencat.cat.bank import Bank
from owencat.cat.design import Design
from owencat.cat.records import SIMULATE
from owencat.cat.saved import Start
from owencat.cat.synthetic import BUILT_IN, generate_bank
from owencat.common.arrays import Floats
from owencat.common.display import Number, Part, Table
from owencat.studies.fixed_form import match_validity, total_score
from owencat.studies.patterns import response_patterns
from owencat.studies.runner import run_study
from owencat.studies.study import Study
from owencat.studies.tasks import Task

PROCEDURE = {"select": "urry-1971", "scoring": "owen", "ties": "first"}
_EXAMINEES = 20_000

_CHANCES = (0.47, 0.45, 0.48, 0.53)
_TABLE_1 = (712, 803, 658, 742, 583, 657, 538, 607, 632, 712, 583, 658, 517, 583, 477, 538)
_UNIFORM, _ITS_PATTERN = 0.6254, "1001"
# Each row holds an item, the response, the estimate and its standard error.
_TABLE_2 = (
    (3, 0, -0.6766, 0.7363),
    (2, 1, -0.3904, 0.6694),
    (7, 1, -0.1902, 0.6079),
    (8, 0, -0.4718, 0.5140),
    (12, 1, -0.3330, 0.4789),
    (17, 0, -0.6717, 0.4085),
    (22, 1, -0.5597, 0.3895),
    (27, 0, -0.7594, 0.3500),
    (32, 0, -0.8944, 0.3224),
    (37, 0, -0.9937, 0.3018),
    (1, 0, -1.1660, 0.2791),
    (6, 1, -1.1230, 0.2714),
    (11, 0, -1.2506, 0.2549),
    (16, 1, -1.2104, 0.2489),
)
# Each row holds a bank, the target SE and the length limit, and then the paper's mean length,
# validity and sample size.
_TABLE_3 = (
    ("A", 0.32, None, 12.2, 0.928, 50),
    ("A", 0.25, None, 18.4, 0.956, 50),
    ("B", 0.32, None, 11.5, 0.927, 50),
    ("B", 0.25, None, 17.4, 0.948, 50),
    ("C", 0.25, 30, 27.6, 0.949, 100),
)
_WHOLE_C, _SAVED_C = 0.949, 0.65
STAND_IN = (
    "Bank C (Lord's estimates for the verbal SAT) is not in the paper. Its stand-in has 80 items "
    "with made-up parameters, on the hard side as the paper describes, and with ranges set to "
    "give the paper's number-right validity."
)


def stand_in_for_c() -> Bank:
    """Make up a bank like Urry's bank C, as `STAND_IN` describes."""
    return generate_bank(80, slopes=(0.5, 1.7), difficulties=(-1, 2.5), guessing=0.2, seed=1968)


def simulated(bank: Bank, count: int, seed: int, **options: Any) -> Study:
    """Simulate a test with these options on people from N(0, 1)."""
    task = Task(SIMULATE, count, np.array([(0.0, 1.0)]), seed)
    return run_study(build_engine(bank, Design.of(options)), task)


def _digits(scores: Any) -> str:
    return "".join(map(str, scores))


def table_1(seed: int) -> Part:
    """Reproduce Table 1, the chance of each response pattern on four items."""
    chances = np.array(_CHANCES)
    bank = Bank(1.0, 1 - np.log(chances / (1 - chances)) / 1.7, metric=1.7)
    patterns, paper = response_patterns(bank, 1.0), np.array(_TABLE_1) / 10_000
    columns = (map(_digits, patterns.scores), paper.tolist(), patterns.probability.tolist())
    return Part(
        "Urry's Table 1: the chances of response patterns",
        [
            f"To four places, {np.sum(patterns.probability.round(4) == paper)} of the 16 chances "
            f"are the paper's. The random number {_UNIFORM} draws "
            f"the pattern {_digits(patterns.sample(_UNIFORM))}; in the paper, {_ITS_PATTERN}."
        ],
        Table(
            "",
            ["Pattern", "Paper", "Ours"],
            list(zip(*columns, strict=True)),
            "The four items are made up to have the paper's chances of .47, .45, .48 and .53.",
            digits=4,
        ),
    )


def table_2(seed: int) -> Part:
    """Reproduce Table 2, which follows one examinee step by step."""
    engine = build_engine(BUILT_IN["urry-a"](), Design.of({**PROCEDURE, "se": 0.25}))
    attempt = Attempt.begin(engine, Start(prior=(0, 1), seed=seed, examinee=0, seen=()), None)
    for _, response, _, _ in _TABLE_2:
        if item := attempt.next_item():
            attempt.answer(item.id, response)
    rows = [
        (step.step, response, item, int(step.item), theta, step.theta, se, step.se)
        for step, (item, response, theta, se) in zip(attempt.trace, _TABLE_2, strict=False)
    ]
    same = sum(row[2] == row[3] for row in rows)
    gap = max(max(abs(row[4] - row[5]), abs(row[6] - row[7])) for row in rows)
    header = ["Step", "Answer", *_paper_and_ours("Item", "Theta", "SE")]
    return Part(
        "Urry's Table 2: one examinee on bank A",
        [
            f"Given the same answers, {same} of the {len(_TABLE_2)} items are the paper's, and no "
            f"estimate or standard error differs by more than {math.ceil(gap * 1e5) / 1e5:.5f}."
        ],
        Table("", header, rows, digits=4),
    )


def _paper_and_ours(*names: str) -> list[str]:
    return [f"{name}, {source}" for name in names for source in ("paper", "ours")]


def table_3(seed: int) -> Part:
    """Reproduce Table 3, the mean length and the validity on three banks."""
    banks = {"A": BUILT_IN["urry-a"](), "B": BUILT_IN["urry-b"](), "C": stand_in_for_c()}
    rows, within = [], 0
    for name, se, most, length, validity, size in _TABLE_3:
        study = simulated(banks[name], _EXAMINEES, seed, **PROCEDURE, se=se, max_items=most)
        ours = study.summary()
        assert study.true_theta is not None
        # Cut our examinees into samples of the paper's size, to see how much such samples vary.
        samples = zip(
            study.true_theta.reshape(-1, size), study.theta.reshape(-1, size), strict=True
        )
        validities = [np.corrcoef(true, estimated)[0, 1] for true, estimated in samples]
        short, long = np.quantile(study.items.reshape(-1, size).mean(axis=1), [0.025, 0.975])
        low, high = np.quantile(validities, [0.025, 0.975])
        if name != "C":
            within += int(short <= length <= long) + int(low <= validity <= high)
        rows.append(
            (
                "C (stand-in)" if name == "C" else name,
                f"SE {se}" + (f" or {most} items" if most else ""),
                Number(length, ".1f"),
                Number(ours["length"]["mean"], ".1f"),
                f"{short:.1f} to {long:.1f}",
                validity,
                ours["validity"],
                f"{low:.3f} to {high:.3f}",
            )
        )
    header = [
        "Bank",
        "Stop",
        *_paper_and_ours("Items"),
        "Items, range",
        *_paper_and_ours("Validity"),
        "Validity, range",
    ]
    return Part(
        "Urry's Table 3: length and validity",
        [
            f"The paper has 50 examinees a row (100 for bank C), and we have {_EXAMINEES:,}. "
            f"Of its 8 figures for banks A and B, {within} lie in the range that holds 95% of our "
            "samples of that size."
        ],
        Table("", header, rows, STAND_IN),
    )


def number_right_validity(bank: Bank) -> float:
    """The correlation of the number right with an ability that is N(0, 1), as Urry used it."""
    abilities = np.linspace(-6, 6, 121)
    weights, (expected, error_variance) = np.exp(-(abilities**2) / 2), total_score(bank, abilities)
    moments = np.cov(abilities, expected, aweights=weights, ddof=0)
    (ability_variance, covariance), (_, true_variance) = moments
    total_variance = true_variance + np.average(error_variance, weights=weights)
    return float(covariance / math.sqrt(ability_variance * total_variance))


def saving(seed: int) -> Part:
    """Check Urry's claim about the share of a conventional test that an adaptive one saves."""
    bank = stand_in_for_c()
    *_, se, most, length, validity, _ = _TABLE_3[-1]
    study = simulated(bank, _EXAMINEES, seed, **PROCEDURE, se=se, max_items=most)
    ours = study.summary()
    mean = ours["length"]["mean"]
    assert study.true_theta is not None
    whole = number_right_validity(bank)
    matched = match_validity(whole, bank, study.design, study.true_theta, seed)
    shortest = matched.length or max(matched.tried)
    rows = [
        ("Paper, bank C", _WHOLE_C, validity, length, _SAVED_C),
        (
            "Stand-in, the paper's stopping rule",
            whole,
            ours["validity"],
            mean,
            1 - mean / len(bank),
        ),
        ("Stand-in, fixed length", whole, matched.tried[shortest], shortest, matched.saved),
    ]
    return Part(
        "Urry's saving, on a stand-in for bank C",
        [
            f"The paper saves {_SAVED_C:.0%} of an 80-item test at the same validity. On the "
            f"stand-in, {shortest} items match the whole test scored by number right, which "
            f"saves {Number(matched.saved, '.0%')}."
        ],
        Table(
            "",
            ["Test", "Validity of all 80", "Adaptive validity", "Items", "Saved"],
            [(*row[:3], Number(row[3], ".1f"), Number(row[4], ".0%")) for row in rows],
            "A stand-in can show that the figure is plausible, but cannot confirm it. The paper's "
            "limit of 30 items saves over 62% of any 80, so the validity is what tests the claim.",
        ),
    )


def priors(seed: int) -> Part:
    """Find how many items prior information saves, and what a wrong prior costs."""
    ability, noise = np.random.default_rng(seed).standard_normal((2, _EXAMINEES // 2))
    engine = build_engine(BUILT_IN["urry-b"](), Design.of({"se": 0.3}))

    def run(claimed: float, real: float, shift: float = 0.0) -> dict[str, Any]:
        predictor: Floats = real * ability + math.sqrt(1 - real**2) * noise
        sd = np.full(len(ability), math.sqrt(1 - claimed**2))
        each = np.column_stack([claimed * predictor + shift, sd])
        task = Task(SIMULATE, len(ability), each, seed, abilities=ability)
        return run_study(engine, task, keep=False).summary()

    cases = {"None: N(0, 1)": run(0, 0)}
    cases |= {f"Right, r = {r}": run(r, r) for r in (0.5, 0.7, 0.8, 0.9)}
    cases |= {f"r = 0.8, but {shift:g} SD too high": run(0.8, 0.8, shift) for shift in (0.5, 1)}
    cases |= {f"r = 0.8 assumed, {real:g} in truth": run(0.8, real) for real in (0.5, 0)}
    none, right = cases["None: N(0, 1)"], cases["Right, r = 0.8"]
    shifted = cases["r = 0.8, but 1 SD too high"]

    def saved(case: dict[str, Any]) -> float:
        return float(1 - case["length"]["mean"] / none["length"]["mean"])

    rows = [
        (
            *(name, Number(case["length"]["mean"], ".1f"), Number(saved(case), ".0%")),
            *(case["rmse"], Number(case["bias"], "+.3f"), Number(case["coverage"], ".1%")),
        )
        for name, case in cases.items()
    ]
    return Part(
        "Left open by Urry: prior information",
        [
            f"A predictor that correlates 0.8 with ability saves {saved(right):.0%} of the items.",
            f"If the same priors are one SD too high, scores are biased by {shifted['bias']:+.2f}, "
            f"and the 95% intervals cover {shifted['coverage']:.0%} of true abilities.",
        ],
        Table(
            "",
            ["Each person's prior", "Items", "Saved", "RMSE", "Bias", "Coverage"],
            rows,
            f"Bank B and the same {len(ability):,} examinees, to SE 0.3, with the default design. "
            "The prior is the regression of ability on a predictor with correlation r.",
        ),
    )
