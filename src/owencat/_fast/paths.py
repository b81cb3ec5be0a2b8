"""A tree of the answer paths that simulated people have taken.

When everyone starts alike and nothing is left to chance, all that happens after an answer depends
only on the answers so far. So the tree remembers, for each path, the next item or the final result.
A person walks down it, and needs the step only from the place where their path is new.
"""

from owencat._jit.compiler import inline, kernel
from owencat._jit.structs import Float64s, Int32, Int32s, Key, Struct, Table, prefetch
from owencat.cat import jobs
from owencat.cat.chance import examinee_key
from owencat.cat.records import SIMULATE, CompiledTest, Job, Outcome, Step
from owencat.cat.state import Moments, State
from owencat.cat.step import record

DEEPEST = 63
WALKERS = 64
_UNKNOWN = 0


class Node(Struct):
    """A path. The root, which is node 0, is the path of no answers."""

    item: Int32  # the item that comes next
    onward: Int32  # the node of that item's answer 0; or, if negative, minus the path's ending


class Walker(Struct):
    """A person in the tree."""

    person: int
    key: Key
    ability: float
    steps: int
    trail: Int32s  # the nodes that they have passed, from the root to where they are


class PathTree(Struct):
    """One thread's tree, and the people who are walking it."""

    prior: Float64s  # the mean, SD and start for which the tree holds
    nodes: Table[Node]
    running: Table[Moments]  # by node: Owen's estimate at the end of the path
    node_count: int
    node_capacity: int
    endings: Table[Outcome]
    ending_count: int
    ending_capacity: int
    probabilities: Float64s  # endings × levels, if there are cut scores
    levels: int

    walkers: Table[Walker]
    walking: Int32s
    left: Int32s  # the walkers who have left the tree, and wait for a lane
    left_count: int


@kernel
def open_tree(test: CompiledTest, tree: PathTree, job: Job) -> bool:
    """Whether the job's people can use the tree. It is cleared if it was for another prior."""
    if not test.repeats_paths or job.mode != SIMULATE or job.prior_stride or job.has_seen:
        return False
    for place in range(3):
        if tree.prior[place] != job.priors[place]:
            tree.prior[place], tree.nodes[0].onward = job.priors[place], _UNKNOWN
            tree.node_count = tree.ending_count = 1
    return True


@kernel
def walk(tree: PathTree, job: Job) -> None:
    """Take the job's next people down the tree together, so that their waits for memory overlap."""
    count = walking = min(WALKERS, job.count - job.begun)
    for number in range(count):
        walker = tree.walkers[number]
        walker.person = person = job.begun + number
        walker.key, walker.ability = (
            examinee_key(job.seed, job.first + person),
            job.abilities[person],
        )
        walker.steps, tree.walking[number] = 0, number
    job.begun += count
    while walking:
        # Walkers drop out without a branch, which the processor could not predict.
        going_on = 0
        for place in range(walking):
            walker = tree.walkers[tree.walking[place]]
            tree.walking[going_on] = tree.walking[place]
            going_on += tree.nodes[walker.trail[walker.steps]].onward > 0
        walking = going_on
        for place in range(walking):
            walker = tree.walkers[tree.walking[place]]
            node = tree.nodes[walker.trail[walker.steps]]
            reached = node.onward + jobs.simulated_answer(
                job, walker.key, node.item, walker.ability
            )
            prefetch(tree.nodes[reached])
            walker.steps += 1
            walker.trail[walker.steps] = reached
    for number in range(count):
        walker = tree.walkers[number]
        ending = -tree.nodes[walker.trail[walker.steps]].onward
        if ending == _UNKNOWN:
            tree.left[tree.left_count] = number
            tree.left_count += 1
            prefetch(tree.running[walker.trail[max(walker.steps - 1, 0)]])
        else:
            _finish(tree, job, walker, ending)


@inline
def _write_path(tree: PathTree, job: Job, walker: Walker, path: Table[Step]) -> None:
    for place in range(walker.steps):
        node, reached = tree.nodes[walker.trail[place]], walker.trail[place + 1]
        path[place].item, path[place].response = node.item, reached - node.onward
        if job.trace_stride:
            path[place].mean = tree.running[reached].mean
            path[place].variance = tree.running[reached].variance


@inline
def _copy(outcome: Outcome, to: Outcome) -> None:
    to.theta, to.se, to.lower, to.upper = outcome.theta, outcome.se, outcome.lower, outcome.upper
    to.items, to.steps, to.route = outcome.items, outcome.steps, outcome.route
    to.stop, to.flag, to.decision = outcome.stop, outcome.flag, outcome.decision


@inline
def _finish(tree: PathTree, job: Job, walker: Walker, ending: int) -> None:
    _copy(tree.endings[ending], job.outcomes[walker.person])
    for level in range(tree.levels):
        chance = tree.probabilities[ending * tree.levels + level]
        job.probabilities[walker.person * tree.levels + level] = chance
    for place in range(walker.steps):
        job.given[tree.nodes[walker.trail[place]].item] += 1
    if job.trace_stride:
        _write_path(tree, job, walker, job.trace + walker.person * job.trace_stride)
    job.finished += 1


@kernel
def resume(test: CompiledTest, tree: PathTree, job: Job, walker: Walker, state: State) -> None:
    """Bring a state that has just begun up to the walker's last item, which is left pending."""
    if walker.steps:
        _write_path(tree, job, walker, state.path)
        state.steps = last = walker.steps - 1
        for place in range(last):
            record(test, state, state.path[place].item, state.path[place].response)
        running, state.pending = tree.running[walker.trail[last]], state.path[last].item
        state.running.mean, state.running.variance = running.mean, running.variance


@inline
def add_item(test: CompiledTest, tree: PathTree, number: int, state: State) -> bool:
    """Remember that the state's pending item follows this node. False if there is no room."""
    node = tree.nodes[number]
    if node.onward == _UNKNOWN:
        stop = tree.node_count + test.curves.items[state.pending].categories
        if stop > tree.node_capacity or state.steps >= DEEPEST:
            return False
        for child in range(tree.node_count, stop):
            tree.nodes[child].onward = _UNKNOWN
        node.item, node.onward, tree.node_count = state.pending, tree.node_count, stop
        _add_running(tree, number, state)
    return True


@inline
def add_ending(tree: PathTree, number: int, state: State, job: Job, person: int) -> None:
    """Remember that the test ends at this node, with this person's result."""
    if tree.nodes[number].onward == _UNKNOWN and tree.ending_count < tree.ending_capacity:
        _copy(job.outcomes[person], tree.endings[tree.ending_count])
        for level in range(tree.levels):
            chance = job.probabilities[person * tree.levels + level]
            tree.probabilities[tree.ending_count * tree.levels + level] = chance
        tree.nodes[number].onward = -tree.ending_count
        tree.ending_count += 1
        _add_running(tree, number, state)


@inline
def _add_running(tree: PathTree, number: int, state: State) -> None:
    running = tree.running[number]
    running.mean, running.variance = state.running.mean, state.running.variance
