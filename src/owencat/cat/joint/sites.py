"""Begin a test of several abilities, and sort its answers by direction.

A **site** is the answers of one direction. It is a `State` of its own, so that everything that
scores one ability can score it.
"""

from owencat._jit.compiler import inline, kernel
from owencat._jit.structs import Float64s
from owencat.cat.joint.normal import add_composite, copy_normal, row_of, variance_of
from owencat.cat.records import GOING, NONE, CompiledTest
from owencat.cat.scoring.answers import add_to_score, clear_score
from owencat.cat.state import State


@kernel
def init_jointly(test: CompiledTest, state: State, priors: Float64s) -> None:
    """`priors` has three numbers for each ability: the mean, the SD, and where the test starts."""
    space, joint, count = test.space, state.joint, test.dimension_count
    for ability in range(count):
        row, sd = row_of(space, joint.prior, ability), priors[3 * ability + 1]
        for other in range(count):
            r = space.correlations[ability * count + other] if space.borrows else 0.0
            row[other] = r * sd * priors[3 * other + 1]
        joint.prior[ability], row[ability] = priors[3 * ability], sd * sd
        progress = joint.progress[ability]
        progress.count = progress.loaded = progress.ended_at = 0
        progress.ending, progress.is_excused = GOING, False
        progress.precision_bound = space.measures[ability].borrowed / (sd * sd)
    add_composite(test, joint.prior)
    copy_normal(space, joint.prior, joint.running)
    for ability in range(count):
        joint.running[ability] = priors[3 * ability + 2]
    add_composite(test, joint.running)
    for place in range(joint.site_count):
        joint.site_of[joint.answered[place]] = 0
    joint.site_count = joint.sorted_count = joint.latest = 0
    joint.reported_at = joint.wanted_at = NONE


@inline
def site_of(state: State, direction: int) -> State:
    """The site of a direction that has answers."""
    return state.sites[state.joint.site_of[direction] - 1]


@inline
def set_prior(site: State, mean: float, variance: float) -> None:
    """Give a site another prior."""
    score, prior = site.score, site.prior
    if mean != prior.mean or variance != prior.variance:
        score.precision_bound += 1 / variance - 1 / prior.variance
        score.estimated_at = score.earlier_at = score.integrated_at = NONE
        prior.mean, prior.variance = mean, variance


@inline
def by_itself(test: CompiledTest, state: State, ability: int) -> State:
    """The site of a battery's ability, as a test of its own under that ability's prior."""
    site, prior = site_of(state, ability), state.joint.prior
    set_prior(site, prior[ability], variance_of(test.space, prior, ability))
    return site


@kernel
def _add_site(test: CompiledTest, state: State, direction: int) -> None:
    joint, first = state.joint, test.space.directions[direction].first
    place, site = joint.site_count, state.sites[joint.site_count]
    joint.site_count += 1
    joint.site_of[direction] = joint.site_count
    # The sites are kept in order, so that the score does not depend on the order of the answers.
    while place > 0 and joint.answered[place - 1] > direction:
        joint.answered[place] = joint.answered[place - 1]
        place -= 1
    joint.answered[place] = direction
    site.scored = state.site_answers + first
    site.shortcuts.answer_rows = state.shortcuts.answer_rows + first
    site.prior.mean, site.prior.variance, site.running_is_for_selection_only = 0.0, 1.0, True
    clear_score(test, site)


@kernel
def sort_answers(test: CompiledTest, state: State) -> None:
    """Give the new answers to their sites, and count them toward their abilities."""
    joint, loadings = state.joint, test.curves.loadings
    for number in range(joint.sorted_count, state.count):
        answer = state.scored[number]
        direction = loadings.direction_of[answer.item]
        if not joint.site_of[direction]:
            _add_site(test, state, direction)
        add_to_score(test, site_of(state, direction), answer.item, answer.response)
        home, curve = test.space.directions[direction].home, test.curves.items[answer.item]
        joint.progress[home].count += 1
        joint.latest = max(joint.latest, home)
        for place in range(loadings.starts[direction], loadings.starts[direction + 1]):
            progress = joint.progress[loadings.abilities[place]]
            progress.loaded += 1
            progress.precision_bound += curve.most_curvature * loadings.sizes[place] ** 2
    joint.sorted_count = state.count
