"""A multistage test, which gives one whole module of items at each stage.

The step keeps nothing for this. The last item given tells the module, and so the stage.
"""

import math

from owencat._fast.records import Workspace
from owencat._jit.compiler import inline, kernel
from owencat.cat import scoring, selection
from owencat.cat.chance import ITEM, TIE, uniform
from owencat.cat.eligibility import possible
from owencat.cat.records import EXHAUSTED, LAST_STAGE, NONE, CompiledTest, Module
from owencat.cat.scoring.answers import points_of
from owencat.cat.state import State


@inline
def current_module(test: CompiledTest, state: State) -> int:
    """That of the last item given, or 0, which is the empty module before the first stage."""
    for place in range(state.steps - 1, -1, -1):
        if test.roles[state.path[place].item].module:
            return test.roles[state.path[place].item].module
    return 0


@kernel
def next_in_module(test: CompiledTest, state: State, number: int) -> int:
    """The module's first item that the person may still be given, or NONE."""
    items = test.module_items
    for place in range(items.starts[number], items.starts[number + 1]):
        if possible(state, items.members[place]):
            return items.members[place]
    return NONE


@inline
def _has_whole_sum(test: CompiledTest, state: State, module: Module) -> bool:
    """Whether a whole module was answered at each stage up to this one's, as its cuts assume."""
    starts, stages, items, last = test.module_items.starts, 0, 0, 0
    for place in range(state.count):
        number = test.roles[state.scored[place].item].module
        if number != last:
            stages, items, last = stages + 1, items + starts[number + 1] - starts[number], number
    return stages == module.stage and items == state.count


@inline
def _by_summed_score(test: CompiledTest, state: State, module: Module) -> int:
    points, place = 0.0, 0
    for number in range(state.count):
        points += points_of(test, state.scored[number].item, state.scored[number].response)
    while place < module.onward_count - 1 and points >= module.cuts[place]:
        place += 1
    return module.onward[place]


@inline
def _worth(test: CompiledTest, state: State, number: int, m: float, v: float) -> float:
    """The sum of the information in what is left of a module, or else its mean criterion."""
    index, items, worth, count = test.index, test.module_items, 0.0, 0
    for place in range(items.starts[number], items.starts[number + 1]):
        if possible(state, items.members[place]):
            kind = index.kinds[test.roles[items.members[place]].kind]
            criterion = selection.criterion(index.rule, test, kind, m, v)
            # Information that is too small to hold comes as its logarithm.
            worth += max(criterion, 0.0) if index.criterion_is_information else criterion
            count += 1
    if not count:
        return -math.inf
    if test.list_rule != NONE:
        return uniform(state.key, ITEM, number)
    return worth if index.criterion_is_information else worth / count


@inline
def _by_criterion(test: CompiledTest, work: Workspace, state: State, module: Module) -> int:
    """Modules are judged at the reported score, which does not depend on the items' order."""
    m, v = state.running.mean, state.running.variance
    if state.count:
        scoring.estimate(test, work, state)
        m, v = state.score.theta, min(state.score.se**2, state.prior.variance)
    m, v = selection.aim(test.index.rule, test, m, v)
    best, highest = module.onward[0], -math.inf
    for place in range(module.onward_count):
        number = module.onward[place]
        worth = _worth(test, state, number, m, v)
        wins = worth > highest
        if worth == highest and not test.first_wins_ties:
            state.shortcuts.tie_was_drawn = True
            wins = uniform(state.key, TIE, number) < uniform(state.key, TIE, best)
        if wins:
            best, highest = number, worth
    return best


@kernel
def first_of_next_module(test: CompiledTest, work: Workspace, state: State) -> int:
    """Route the person onward. A stage with nothing left for them is passed over."""
    module = test.modules[current_module(test, state)]
    while module.onward_count:
        if module.has_cuts and _has_whole_sum(test, state, module):
            item = next_in_module(test, state, _by_summed_score(test, state, module))
            if item != NONE:
                return item
        number = _by_criterion(test, work, state, module)
        item = next_in_module(test, state, number)
        if item != NONE:
            return item
        module = test.modules[number]
    return NONE


@inline
def why_no_module_follows(test: CompiledTest, state: State) -> int:
    """Either the last stage is done, or the later ones have nothing left for this person."""
    return EXHAUSTED if test.modules[current_module(test, state)].onward_count else LAST_STAGE


@kernel
def route_of(test: CompiledTest, state: State) -> int:
    """One number for the modules that the person has had. `route_name` spells it out."""
    route = last = 0
    for place in range(state.steps):
        number = test.roles[state.path[place].item].module
        if number and number != last:
            route, last = route + test.modules[number].digit, number
    return route
