"""The options of a study. Those of the test that it studies are in its design."""

from typing import Any

from pydantic import Field

from owencat.cat.saved import Seed
from owencat.common.options import Options
from owencat.common.threads import Threads

DEFAULT_EXAMINEES = 10_000


class Running(Options):
    """What scoring, replay and simulation share."""

    priors: Any = None
    """What is known of each person. A table of id, theta and se holds earlier results, which only
    choose where a test starts. One of id, mean and sd holds priors, which count in the score."""
    threads: Threads = None


class Tailoring(Running):
    """What replay and simulation share."""

    seed: Seed | None = None
    """The same seed gives the same study. By default a simulation draws one; a replay uses 0."""
    seen: Any = None
    """A table of id and item, which lists the items that each person must not get again."""


class Simulating(Tailoring):
    """Who is simulated, and how they answer."""

    examinees: int | None = Field(None, ge=1, le=10**12)
    """How many people to simulate. By default 10,000, or one for each given prior or ability."""
    population: Any = None
    """Where the true abilities come from: normal:MEAN,SD, uniform:LOW,HIGH, grid:LOW,HIGH,POINTS or
    a table of abilities. By default each person's is drawn from their earlier result, or else from
    their prior."""
    truth: Any = None
    """A bank with the same items. Simulated answers follow its parameters, not the test's."""


class Replaying(Tailoring):
    """How recorded answers are tailored."""

    fill: bool = False
    """Simulate unanswered items from each person's full-test score, instead of omitting them."""
