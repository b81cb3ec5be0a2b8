"""The options of a study. Those of the test that it studies are in its design."""

from typing import Any, Self

from pydantic import Field, model_validator

from owencat.calibration.weights import Weighting
from owencat.cat.saved import Seed
from owencat.common.options import Listed, Options
from owencat.common.threads import Threads

DEFAULT_EXAMINEES = 10_000


class Running(Options):
    """What scoring, replay and simulation share."""

    priors: Any = None
    """What is known of each person. A table of id, theta and se holds earlier results, which only
    choose where a test starts. One of id, mean and sd holds priors, which count in the score."""
    threads: Threads = None


class Rescoring(Running):
    """How answers that were already given are scored."""

    seed: Seed | None = None
    """The same seed gives the same plausible values. By default 0."""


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


class Drawing(Options):
    """Whether to draw plausible values."""

    plausible_values: int | None = Field(None, ge=0, le=10_000)
    """Draw this many abilities from each person's posterior, as pv1, pv2 and so on, and estimate
    the population's mean and SD from them. Unlike theta, they have the population's spread."""


class Conditioning(Drawing):
    """What the population of the plausible values is fitted to, beside the answers."""

    group: str | Listed[tuple[Any, ...]] | None = None
    """The column that names each person's group. Each group gets its own mean and SD. In Python,
    also a list of labels."""
    reference: str | None = None
    """The group that the others' gaps are measured from. By default, the largest."""
    covariates: Listed[tuple[str, ...]] = ()
    """Columns of numbers or categories that the plausible values are to be analysed with."""
    factors: Listed[tuple[str, ...]] = ()
    """More covariates, whose numbers are only labels, such as those of schools."""
    background: Any = None
    """A table of id, with the group and the covariates, if the responses do not have them."""
    weighting: Weighting = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that are named."""
        group = [self.group] if isinstance(self.group, str) else []
        return (*group, *self.covariates, *self.factors)

    @model_validator(mode="after")
    def _each_has_a_use(self) -> Self:
        for name in ("group", "covariates", "factors", "weighting"):
            if getattr(self, name) and self.plausible_values is None:
                raise ValueError(f"{name} is for plausible values; give plausible_values, say 10")
        if self.reference is not None and self.group is None:
            raise ValueError("reference needs group")
        if self.background is not None and not self.columns:
            raise ValueError("background needs group or covariates, to name its columns")
        return self
