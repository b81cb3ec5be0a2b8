"""Simulation and live steps, beside PyPI mirt and catsim on the same made-up banks.

python benchmarks/simulation.py [peers] [designs] [live] [scale] [plot]
"""

import sys
import time
from pathlib import Path

import numpy as np
from measure import apart, clock, heading, row, run_script

LENGTH = 30
MILLION = 1_000_000
CATEGORIES = 5
FIXED = {"max_items": LENGTH}
SHARES = {"group": dict.fromkeys("12345", 0.2)}


def parameters(items, kind="3pl"):
    """Vale & Weiss's ranges, with a seed that nothing was tuned on."""
    random = np.random.default_rng(1977)
    a, b = random.uniform(0.4, 2.8, items), random.uniform(-3, 3, items)
    c = np.full(items, 0.0 if kind == "2pl" else 0.2)
    if kind in ("graded", "gpcm"):
        offsets = np.cumsum(random.uniform(0.3, 1.0, (items, CATEGORIES - 1)), axis=1)
        b, c = b[:, None] + offsets - offsets.mean(axis=1, keepdims=True), 0.0
    elif kind == "tied":
        a, b = a[np.arange(items) % 32], b[np.arange(items) % 32]
    elif kind == "gapped":
        b = np.sign(b) * (1 + np.abs(b) * 2 / 3)
    elif kind == "wild":
        a = np.exp(random.uniform(np.log(0.01), np.log(35), items)) * np.sign(a - 0.5)
        b, c = b * random.choice([1, 1, 1, 500], items), random.uniform(0, 0.5, items)
    return a, b, c


def bank(items, kind="3pl"):
    import owencat as oc

    if kind in ("graded", "gpcm"):
        return oc.Bank(*parameters(items, kind), metric=1, model=kind)
    if kind == "nominal":
        return oc.generate_bank(items, model=kind, categories=CATEGORIES, metric=1, seed=1977)
    attributes = {"group": np.arange(items) % 5 + 1} if kind == "grouped" else {}
    return oc.Bank(*parameters(items, kind), metric=1.7, attributes=attributes)


def ours(items, kind, people, design=None, threads=1):
    """From the parameters to the results, in a process that has loaded the kernels."""
    import owencat as oc

    design, random = dict(FIXED if design is None else design), np.random.default_rng(1)
    study = {"seed": 1, "threads": threads}
    oc.AdaptiveTest(bank(40, kind), max_items=2).simulate(
        2, priors=np.ones((2, 2)) if "priors" in design else None
    )
    if design.pop("priors", False):
        study["priors"] = np.column_stack(
            [random.normal(0, 0.8, people), random.uniform(0.4, 1, people)]
        )
    with clock() as times:
        done = oc.AdaptiveTest(bank(items, kind), **design).simulate(people, **study)
    summary = done.summary()
    figures = {"rmse": summary["rmse"], "length": summary["length"]["mean"], "people": people}
    return {"rate": people / times["cpu"], **figures, **times}


def lasting(seconds, case, items, kind, design, peer=False):
    """A run of so many people that it takes about this long."""
    people = 100 if peer else 2000
    while (trial := apart(case, items, kind, people, design, peer=peer))["cpu"] < 0.8 * seconds:
        people = int(people * min(1.1 * seconds / trial["cpu"], 100))
    return trial


def in_about_a_second(items, kind, design):
    """The median of three such runs."""
    trial = lasting(1, ours, items, kind, design)
    runs = [trial, *(apart(ours, items, kind, trial["people"], design) for _ in range(2))]
    return sorted(runs, key=lambda run: run["rate"])[1]


def mirt(items, kind, people, design):
    """Fisher information and EAP, which is its fastest path. `points` sets its grid."""
    from mirt import cat, models

    a, b, c = parameters(items, kind)
    if kind == "gpcm":
        model = models.GeneralizedPartialCredit(n_items=items, n_categories=CATEGORIES)
        model.set_parameters(discrimination=a, steps=b)
    elif kind == "graded":
        model = models.GradedResponseModel(n_items=items, n_categories=CATEGORIES)
        model.set_parameters(discrimination=a, thresholds=b)
    elif kind == "2pl":
        model = models.TwoParameterLogistic(n_items=items)
        model.set_parameters(discrimination=1.7 * a, difficulty=b)
    else:
        model = models.ThreeParameterLogistic(n_items=items)
        model.set_parameters(discrimination=1.7 * a, difficulty=b, guessing=c)
    model._is_fitted = True
    longest = design.get("max_items", LENGTH)
    if "max_items" in design and "se" not in design:
        stop = cat.MaxItemsStop(longest)
    else:
        stop = cat.StandardErrorStop(design.get("se", 0.3))
    engine = cat.CATEngine(
        model, stopping_rule=stop, max_items=longest, n_quadpts=design["points"], seed=1
    )
    theta = np.random.default_rng(1).normal(size=people)
    engine.run_batch_simulation(theta[:5])
    with clock() as times:
        results = engine.run_batch_simulation(theta)
    error = np.array([result.theta for result in results]).ravel() - theta
    length = np.mean([result.n_items_administered for result in results])
    figures = {"rmse": float(np.sqrt(np.mean(error**2))), "length": float(length)}
    return {"rate": people / times["cpu"], **figures, **times}


def catsim(items, people):
    """Fisher information and ML. A step is one selection and one estimate."""
    from catsim.estimation import NumericalSearchEstimator
    from catsim.item_bank import ItemBank
    from catsim.selection import MaxInfoSelector

    a, b, c = parameters(items)
    pool = ItemBank(np.column_stack([1.7 * a, b, c, np.ones(items)]))
    selector, estimator = MaxInfoSelector(), NumericalSearchEstimator()
    random, errors = np.random.default_rng(1), []
    with clock() as times:
        for ability in random.normal(size=people):
            right = random.random(items) < c + (1 - c) / (1 + np.exp(-1.7 * a * (ability - b)))
            theta, given, answers = 0.0, [], []
            for _ in range(LENGTH):
                given.append(
                    selector.select(item_bank=pool, administered_items=given, est_theta=theta)
                )
                answers.append(bool(right[given[-1]]))
                theta = estimator.estimate(
                    item_bank=pool,
                    administered_items=given,
                    response_vector=answers,
                    est_theta=theta,
                )
            errors.append(theta - ability)
    step = times["cpu"] / people / LENGTH
    return {
        "rate": people / times["cpu"],
        "rmse": float(np.sqrt(np.mean(np.square(errors)))),
        "step": step,
    }


def live(items, people):
    """`next_item` and `answer`, from a test's very first attempt on."""
    import owencat as oc

    oc.AdaptiveTest(bank(40)).start()
    with clock() as ready:
        test = oc.AdaptiveTest(bank(items), max_items=LENGTH)
        test.start()
    random, spent = np.random.default_rng(1), 0.0
    for answers in (random.random((people, LENGTH)) < 0.6).astype(int).tolist():
        attempt, started = test.start(), time.process_time()
        for answer in answers:
            attempt.answer(attempt.next_item().id, answer)
        spent += time.process_time() - started
    return {"step": spent / people / LENGTH, "ready": ready["wall"]}


def streamed(people, to_file):
    import tempfile

    from owencat import write_bank
    from owencat.cli.main import main

    with tempfile.TemporaryDirectory() as folder, clock() as times:
        write_bank(bank(580), f"{folder}/bank.csv")
        words = f"simulate {folder}/bank.csv --max-items {LENGTH} --examinees {people} --json"
        main((words + f" --out {folder}/out.parquet" * to_file).split())
    return times


def peers():
    heading(
        "Examinees per CPU second",
        *("design", "mean length", "owencat", "RMSE", "mirt", "RMSE", "owencat's lead"),
    )
    short = {"max_items": 12}
    for label, items, kind, design, points in [
        ("the default (SE 0.3), 580 items", 580, "3pl", {}, 61),
        ("SE 0.15, 580 items", 580, "3pl", {"se": 0.15, "max_items": 60}, 61),
        ("30 from 580 items", 580, "3pl", FIXED, 151),
        ("30 from 10,000 items", 10_000, "3pl", FIXED, 151),
        ("30 from 580 2PL items", 580, "2pl", FIXED, 151),
        ("12 from 100 graded items", 100, "graded", short, 61),
        ("12 from 10,000 graded items", 10_000, "graded", short, 61),
        ("12 from 100 partial credit items", 100, "gpcm", short, 61),
        ("12 from 10,000 partial credit items", 10_000, "gpcm", short, 61),
    ]:
        own = in_about_a_second(items, kind, design)
        # The peer gets longer, so that its time to set up counts for little.
        other = lasting(4, mirt, items, kind, design | {"points": points}, peer=True)
        rates = (
            text for run in (own, other) for text in (f"{run['rate']:,.0f}", f"{run['rmse']:.2f}")
        )
        row(label, f"{own['length']:.1f}", *rates, f"{own['rate'] / other['rate']:,.0f}×")
    few = [
        apart(ours, 580, "3pl", 1000, {}),
        apart(mirt, 580, "3pl", 1000, {"points": 61}, peer=True),
    ]
    print(f"\nThe default with 1,000 examinees: {few[0]['rate'] / few[1]['rate']:,.0f}× mirt.")
    print(f"catsim, 30 from 580 items: {apart(catsim, 580, 50, peer=True)['rate']:,.0f} a second.")


def designs():
    heading("Other banks and designs", "work", "rate", "cost beside the plain run")
    plain = in_about_a_second(580, "3pl", FIXED)
    row("the plain run", f"{plain['rate']:,.0f}", "")
    for label, items, kind, design in [
        ("a prior for each person", 580, "3pl", {"priors": True}),
        ("`fisher`", 580, "3pl", {"select": "fisher"}),
        ("randomesque 5", 580, "3pl", {"randomesque": 5}),
        ("exposure cap 0.1", 580, "3pl", {"max_exposure": 0.1}),
        (
            "exposure cap 0.25 and five shares",
            580,
            "grouped",
            {"max_exposure": 0.25, "content": SHARES},
        ),
        ("`wle`, stopping at SE 0.3", 580, "3pl", {"scoring": "wle", "se": 0.3}),
        (
            "the same with no length limit",
            580,
            "3pl",
            {"scoring": "wle", "se": 0.3, "max_items": None},
        ),
        ("`ml` scoring", 580, "3pl", {"scoring": "ml"}),
        ("tied bank", 580, "tied", {}),
        ("gapped bank", 580, "gapped", {}),
        ("wild bank", 580, "wild", {}),
        ("100 graded items", 100, "graded", {}),
        ("10,000 graded items", 10_000, "graded", {}),
        ("100 partial credit items", 100, "gpcm", {}),
        ("10,000 partial credit items", 10_000, "gpcm", {}),
        ("100 nominal items", 100, "nominal", {}),
        ("10,000 nominal items", 10_000, "nominal", {}),
        ("`blocks` search", 580, "3pl", {"search": "blocks"}),
        ("`full` search", 580, "3pl", {"search": "full"}),
    ]:
        rate = in_about_a_second(items, kind, FIXED | design)["rate"]
        row(label, f"{rate:,.0f}", f"{plain['rate'] / rate:.1f}×")
    walls = [[apart(ours, 580, "3pl", MILLION, FIXED, n)["wall"] for n in (1, 2)] for _ in range(3)]
    low, middle, high = np.quantile([one / two for one, two in walls], [0, 0.5, 1])
    print(f"\nTwo threads: {middle:.2f}× one, the median of three ({low:.2f} to {high:.2f}).")


def steps():
    heading("One live step from Python", "program", "items", "µs", "ready in s", "peak MB")
    for items in (580, MILLION):
        own = apart(live, items, 500)
        row(
            "owencat",
            f"{items:,}",
            f"{own['step'] * 1e6:.1f}",
            f"{own['ready']:.2f}",
            f"{own['peak']:.0f}",
        )
    other = apart(catsim, 580, 50, peer=True)
    row("catsim", 580, f"{other['step'] * 1e6:,.0f}", "", f"{other['peak']:.0f}")


def scale():
    heading("From the command line, on every core", "examinees", "output", "seconds", "peak MB")
    for people, to_file in [(MILLION, True), (10 * MILLION, False), (100 * MILLION, True)]:
        done = apart(streamed, people, to_file)
        row(
            f"{people:,}",
            "Parquet" if to_file else "summary",
            f"{done['wall']:.1f}",
            f"{done['peak']:.0f}",
        )


def plot():
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    sizes, fine = [100, 580, 10_000, 100_000, MILLION], FIXED | {"points": 151}
    lines = {
        "owencat, rapid": [apart(ours, n, "3pl", MILLION) for n in sizes],
        "owencat, blocks": [
            apart(ours, n, "3pl", 30_000, FIXED | {"search": "blocks"}) for n in sizes
        ],
        "owencat, full": [
            apart(ours, n, "3pl", 3 * MILLION // n, FIXED | {"search": "full"}) for n in sizes[:4]
        ],
        "mirt": [apart(mirt, n, "3pl", 200 + 3 * MILLION // n, fine, peer=True) for n in sizes[:4]],
    }
    colours = ["#0072B2", "#009E73", "#E69F00", "#CC79A7"]
    for (label, results), colour, marker in zip(lines.items(), colours, "osD^", strict=True):
        rates = [result["rate"] for result in results]
        axes.loglog(sizes[: len(rates)], rates, marker=marker, color=colour, label=label)
    axes.set(xlabel="Items in the bank", ylabel="Examinees per CPU second")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(Path(__file__).parents[1] / "docs/images/rate.png", dpi=110)


def main():
    parts = {"peers": peers, "designs": designs, "live": steps, "scale": scale, "plot": plot}
    for name in sys.argv[1:] or ["peers", "designs", "live", "scale"]:
        parts[name]()


run_script(main)
