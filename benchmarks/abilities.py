"""Several abilities: simulation beside PyPI mirt, live steps and calibration, on made-up banks.

python benchmarks/abilities.py [peers] [designs] [live] [calibration]
"""

import sys
import time

import numpy as np
from measure import apart, clock, heading, row, run_script

ITEMS, LENGTH, CORRELATION = 600, 30, 0.5
FIXED = {"max_items": LENGTH}


def parameters(count, items=ITEMS):
    """A battery with Vale & Weiss's ranges: items × abilities, and the difficulties."""
    random = np.random.default_rng(1971)
    a, b = random.uniform(0.4, 2.8, items), random.uniform(-3, 3, items)
    return a[:, None] * np.eye(count)[np.arange(items) % count], b


def correlations(count):
    return np.where(np.eye(count), 1.0, CORRELATION)


def bank(count, kind, items=ITEMS):
    import owencat as oc

    if kind in ("2pl", "3pl"):
        c = 0.2 * (kind == "3pl")
        return oc.Bank(*parameters(count, items), c, metric=1.7, correlations=CORRELATION)
    if kind == "graded":
        return oc.generate_bank(items, model=kind, dimensions=count, correlations=CORRELATION)
    stated = {} if kind == "bifactor" else {"correlations": CORRELATION}
    return oc.generate_bank(items, dimensions=count, structure=kind, **stated)


def ours(count, kind, people, design, items=ITEMS):
    """From the parameters to the results, in a process that has loaded the kernels."""
    import owencat as oc

    oc.AdaptiveTest(bank(2, "2pl", 20), max_items=2).simulate(2)
    with clock() as times:
        done = oc.AdaptiveTest(bank(count, kind, items), **design).simulate(people, 1, threads=1)
    summary = done.summary()
    figures = {"rmse": summary["rmse"], "length": summary["length"]["mean"]}
    return {"rate": people / times["cpu"], **figures, **times}


def in_about_two_seconds(count, kind, design, items=ITEMS):
    people = 200
    while (trial := apart(ours, count, kind, people, design, items))["cpu"] < 1.6:
        people = int(people * min(2.2 / trial["cpu"], 100))
    return trial


def mirt(count, people, scoring, points):
    """D-optimality, which is its default. Its model of several abilities has no floor."""
    from mirt import cat, models

    slopes, b = parameters(count)
    model = models.MultidimensionalModel(n_items=ITEMS, n_factors=count)
    model.set_parameters(slopes=1.7 * slopes, intercepts=-1.7 * slopes.sum(axis=1) * b)
    model._is_fitted = True
    engine = cat.MCATEngine(
        model,
        stopping_rule=cat.MaxItemsMCATStop(LENGTH),
        scoring_method=scoring,
        n_quadpts=points,
        seed=1,
    )
    theta = np.random.default_rng(1).multivariate_normal([0] * count, correlations(count), people)
    with clock() as times:
        results = engine.run_batch_simulation(theta)
    error = np.array([result.theta for result in results]) - theta
    return {"rate": people / times["cpu"], "rmse": float(np.sqrt(np.mean(error**2)))}


def peers():
    heading(
        "Examinees per CPU second",
        *("abilities", "owencat", "RMSE", "mirt", "RMSE", "mirt's scoring", "owencat's lead"),
    )
    # A grid of 21 points has 86 million in six abilities, so beyond three the mode is used.
    for count, people, scoring in [(3, 60, "EAP"), (3, 60, "MAP"), (6, 30, "MAP"), (20, 2, "MAP")]:
        own = in_about_two_seconds(count, "2pl", FIXED)
        other = apart(mirt, count, people, scoring, 21, peer=True)
        figures = (own["rate"], own["rmse"], other["rate"], other["rmse"])
        shown = map(format, figures, (",.0f", ".2f", ".2g", ".2f"))
        row(count, *shown, scoring, f"{own['rate'] / other['rate']:,.0f}×")


def designs():
    heading("Other banks and designs", "work", "mean length", "examinees per CPU second")
    for label, count, kind, design, items in [
        ("3 abilities, 3PL", 3, "3pl", FIXED, ITEMS),
        ("6 abilities, 3PL", 6, "3pl", FIXED, ITEMS),
        ("20 abilities, 3PL", 20, "3pl", FIXED, ITEMS),
        ("3 abilities, 30,000 items", 3, "3pl", FIXED, 30_000),
        ("3 abilities, graded", 3, "graded", FIXED, ITEMS),
        ("the default design, 3 abilities", 3, "3pl", {}, ITEMS),
        ("the default design, 6 abilities", 6, "3pl", {}, ITEMS),
        ("the default design, 20 abilities, 4,000 items", 20, "3pl", {}, 4000),
        ("3 abilities, items that load on several", 3, "cross-loading", FIXED, ITEMS),
        ("bifactor, 4 specific factors", 4, "bifactor", FIXED, ITEMS),
        ("the same with 10,000 items", 4, "bifactor", FIXED, 10_000),
    ]:
        found = in_about_two_seconds(count, kind, design, items)
        row(label, f"{found['length']:.0f}", f"{found['rate']:,.0f}")


def live(count, kind, design):
    """`next_item` and `answer`, for people who answer as the model says."""
    import owencat as oc

    test = oc.AdaptiveTest(bank(count, kind), **design)
    study = test.simulate(200, 1)
    spent = steps = 0
    for answers in oc.draw_responses(test.bank, study.true_theta, 1).tolist():
        attempt, started = test.start(), time.process_time()
        while (item := attempt.next_item()) is not None:
            attempt.answer(item.id, answers[item.place])
        spent, steps = spent + time.process_time() - started, steps + len(attempt.path)
    return {"step": spent / steps}


def steps():
    heading("One live step from Python, in µs", "bank", "30 items", "30 at most, and SE 0.3")
    for count, kind in [(3, "3pl"), (6, "3pl"), (20, "3pl"), (4, "bifactor")]:
        found = (apart(live, count, kind, FIXED | more) for more in ({}, {"se": 0.3}))
        label = "bifactor" if kind == "bifactor" else f"{count} abilities"
        row(label, *(f"{own['step'] * 1e6:.0f}" for own in found))


def calibrated(count, each, people, model, bifactor):
    import owencat as oc

    structure = {"structure": "bifactor"} if bifactor else {"correlations": CORRELATION}
    truth = oc.generate_bank(
        count * each, model=model, metric=1, slopes=(1, 2.5), dimensions=count, **structure
    )
    size = len(truth.dimensions)
    theta = np.random.default_rng(1).multivariate_normal([0] * size, truth.correlations, people)
    answers = oc.draw_responses(truth, theta, 1)
    areas = np.array(truth.dimensions)[truth.abilities.home_of]
    options = {"questions": {"id": truth.ids, "area": areas}, "dimensions": "area", "threads": 1}
    oc.calibrate(answers[:300], **options, max_iterations=2)
    with clock() as times:
        found = oc.calibrate(answers, bifactor=bifactor, **options)
    return {"iterations": found.fit.iterations, **times}


def calibration():
    heading("Calibration with standard errors", "model", "items", "people", "CPU seconds")
    for label, count, each, people, model, bifactor in [
        ("5 abilities, graded", 5, 5, 2800, "graded", False),
        ("5 abilities, 2PL", 5, 20, 100_000, "2pl", False),
        ("30 abilities, graded", 30, 10, 3000, "graded", False),
        ("bifactor, 5 specific factors, graded", 5, 5, 2800, "graded", True),
    ]:
        found = apart(calibrated, count, each, people, model, bifactor)
        row(label, count * each, f"{people:,}", f"{found['cpu']:.2f}")


def main():
    parts = {"peers": peers, "designs": designs, "live": steps, "calibration": calibration}
    for name in sys.argv[1:] or parts:
        parts[name]()


run_script(main)
