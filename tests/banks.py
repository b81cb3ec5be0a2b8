"""Made-up banks for tests, as the twin's items and as owencat's Bank."""

import numpy as np
import twin

import owencat as oc


def as_bank(items, metric=1.7, **more):
    columns = {name: [it[name] for it in items] for name in ("a", "b", "c", "d", "model")}
    return oc.Bank(**columns, metric=metric, **more)


def awkward_items(kind, size, random):
    a, b = random.uniform(0.4, 2.8, size), random.uniform(-3, 3, size)
    c, d = random.uniform(0, 0.4, size), random.choice([1.0, 0.9, 0.7], size)
    if kind == "gaps":
        b = random.choice([-4.0, 3.5], size) + random.normal(0, 0.2, size)
    elif kind == "ties":
        a, b, c, d = random.choice([1.0, 2.0], size), np.round(b), 0 * c, 0 * d + 1
    elif kind == "slopes":
        a = np.exp(random.uniform(np.log(0.01), np.log(35), size))
    elif kind == "far":
        b, c = b * random.choice([1, 20, 1000], size), c * random.integers(0, 2, size)
    elif kind == "all far":
        b, c = 60 + b * 10, c * random.integers(0, 2, size)
    items = [twin.item(*row) for row in zip(a, b, c, d, strict=True)]
    models = {"graded": ["graded"], "gpcm": ["gpcm"], "mixed": ["graded", "gpcm", None]}
    for number in range(size if kind in models else 0):
        if model := random.choice(models[kind]):
            low = 0.05 if model == "graded" else -0.6
            steps = np.cumsum(random.uniform(low, 1.2, random.integers(2, 6)))
            items[number] = twin.item(a[number], b[number] + steps - steps.mean(), model=str(model))
    return items


KINDS = ["plain", "gaps", "ties", "slopes", "far", "all far", "graded", "gpcm", "mixed"]


def paths(study):
    """Each person's item places, in order."""
    return np.split(study.rows.path["item"], np.cumsum(study.rows.outcomes["steps"])[:-1])


def take(attempt, answer):
    """Answer to the end with `answer(item)`, and return the ids given."""
    while (item := attempt.next_item()) is not None:
        attempt.answer(item.id, answer(item))
    return [step.item for step in attempt.trace]


def equal_correlations(count, r):
    return np.where(np.eye(count), 1.0, r)


def joint_items(kind, size, count, random, crossed=0.0, reversed_share=0.0):
    """Items dealt to `count` abilities, of which a share also load on the next one."""
    items = awkward_items(kind, size, random)
    for number, it in enumerate(items):
        it["u"] = np.eye(count)[number % count]
        if random.random() < crossed:
            it["u"] = it["u"] + random.uniform(0.2, 0.9) * np.eye(count)[(number + 1) % count]
            it["u"] /= np.linalg.norm(it["u"])
        if len(it["b"]) > 1 and random.random() < reversed_share:
            it["a"], it["b"] = -it["a"], it["b"][::-1]
    return items


def as_joint_bank(items, metric=1.7, **more):
    columns = {name: [it[name] for it in items] for name in ("b", "c", "d", "model")}
    return oc.Bank([it["a"] * it["u"] for it in items], **columns, metric=metric, **more)


def battery(count=3, size=150, r=0.5, model="3pl", **attributes):
    """A made-up battery whose abilities are named A, B and so on."""
    bank = oc.generate_bank(size, model=model, seed=1)
    areas = [chr(ord("A") + number % count) for number in range(size)]
    return bank.replace(attributes={"area": areas, **attributes}, dimensions="area", correlations=r)
