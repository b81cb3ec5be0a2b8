"""The two papers' figures beside ours, and answers to the questions that they left open."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import field_validator

from owencat.cat.saved import Seed
from owencat.common.display import Part, as_html, for_notebook
from owencat.common.options import Listed, Options
from owencat.studies import urry, vale_weiss
from owencat.version import __version__

if TYPE_CHECKING:
    from owencat.api.keywords import ReproduceKeywords

PARTS = {
    "urry-1": urry.table_1,
    "urry-2": urry.table_2,
    "urry-3": urry.table_3,
    "saving": urry.saving,
    "search": vale_weiss.table_1,
    "priors": urry.priors,
    "grid": vale_weiss.grid_size,
    "difficulty": vale_weiss.difficulty_alone,
}


class Reproducing(Options):
    """What to reproduce."""

    only: Listed[tuple[str, ...]] = ()
    """The parts to run, from urry-1, urry-2, urry-3, saving, search, priors, grid, difficulty."""
    seed: Seed = 1971
    """The same seed gives the same figures, apart from times."""

    @field_validator("only")
    @classmethod
    def _parts_exist(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not set(names) <= PARTS.keys():
            raise ValueError(f"the parts are {', '.join(PARTS)}")
        return names


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """What `reproduce` found."""

    seed: int
    """The seed that repeats it."""
    parts: dict[str, Part]
    """The title, findings and table of each part, by the part's name."""

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        return {"seed": self.seed, "version": __version__} | {
            name: {"title": title, "findings": found, "note": table.note, "rows": table.records()}
            for name, (title, found, table) in self.parts.items()
        }

    def __repr__(self) -> str:
        return f"Reproduction({', '.join(self.parts)})"

    def _repr_html_(self) -> str:
        return "\n".join(
            f"<h4>{as_html(title)}</h4>{for_notebook(findings, [table])}"
            for title, findings, table in self.parts.values()
        )


def reproduce(**options: Unpack["ReproduceKeywords"]) -> Reproduction:
    """Repeat the studies of Urry (1971) and Vale & Weiss (1977), with their figures beside ours."""
    run = Reproducing.of(options)
    return Reproduction(run.seed, {name: PARTS[name](run.seed) for name in run.only or PARTS})
