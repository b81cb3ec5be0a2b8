"""Whether a design can keep its exposure cap.

Where tests vary in length, or passages and enemies waste room, that shows only by trying.
"""

import math

import numpy as np

from owencat.cat.engine import Engine
from owencat.cat.exposure import (
    Ledger,
    allowance,
    check_cap,
    lowest_cap,
    people_before,
    round_size,
)
from owencat.cat.records import SIMULATE
from owencat.studies.tasks import Task, perform

_ROUND = 200
_MOST_ROUNDS = 50
_ITEM_ROUNDS = 15_000  # Fewer rounds on larger banks, where a tight cap makes the search slow.
_AMPLE = 2.0  # times the cap that the longest tests would need


def _slowness(engine: Engine) -> int:
    """Tests that take long are tried for fewer rounds."""
    design, abilities = engine.design, engine.bank.abilities
    if abilities and not abilities.is_battery:
        return 16
    return 5 if design.has_target and (abilities or design.scoring_rule.cost > 1) else 1


def _holds(engine: Engine, cap: float) -> bool:
    """Try the cap from the worst state of a long programme: every item already at it."""
    engine, size = engine.with_cap(cap), len(engine.bank)
    design, constraints = engine.design, engine.constraints
    ledger, lengths = Ledger(size), []
    ledger.examinees = people_before(cap, _ROUND)
    ledger.loads[:] = allowance(cap, ledger.examinees) - cap * _ROUND
    subject = constraints.form[constraints.form != constraints.first_item]
    for _ in range(min(_ITEM_ROUNDS // size + 1, _MOST_ROUNDS // _slowness(engine))):
        people = round_size(cap, ledger.examinees)
        task = Task(SIMULATE, people, engine.priors[None], first=ledger.examinees, ledger=ledger)
        done = perform(engine, task)
        ledger.add(people, done.items, done.given)
        lengths.append(done.outcomes["items"].mean())
        needed = lowest_cap(constraints, design, float(np.mean(lengths)))
        if needed > 1.1 * cap:
            break
    # One round's luck can pass the cap; a shortage of items passes it further and further.
    kept = ledger.loads[subject].max(initial=0) <= cap * ledger.examinees + 4
    return bool(kept and needed <= cap)


def check_exposure(engine: Engine) -> None:
    """Refuse a cap that the bank cannot meet, naming the lowest that it can."""
    design, constraints, cap = engine.design, engine.constraints, engine.design.max_exposure
    if not cap or not design.capped or engine.shadowed:  # A blueprint's solver checks its own.
        return
    shortest = constraints.length if design.fixed_length else design.min_items
    low = lowest_cap(constraints, design, shortest)
    high = min(_AMPLE * lowest_cap(constraints, design, constraints.length), 1.0)
    uncertain = not design.fixed_length or constraints.passages or constraints.enemies
    if not (uncertain or engine.bank.dimensions) or engine.runs_python or cap >= high:
        check_cap(cap, low)
    elif cap < low or not _holds(engine, cap):
        low = max(low, cap)
        while high > (1.1 if engine.bank.dimensions else 1.02) * low:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if _holds(engine, middle) else (middle, high)
        check_cap(cap, 1.02 * high)
