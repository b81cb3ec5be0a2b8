"""The tables that can be exported, and the options that choose their attempts and items."""

from pydantic import Field

from owencat.common.options import Listed, Options

EXPORTS = {
    "results": "a row for each person, with their score",
    "responses": "a row for each scored answer, for score, replay and calibrate",
    "answers": "the same with what was chosen or typed, and how long it took",
    "priors": "the prior, and any earlier result, that each attempt began with",
    "codes": "the roster, with its entry codes",
    "bank": "the bank as it was served",
    "design": "the design as it was served, in TOML",
}


class ExportOptions(Options):
    """Which of a test's records to take."""

    version: int | None = Field(default=None, ge=1, lt=2**31)
    """Only attempts under this version of the test. By default, all."""
    finished: bool = False
    """Only attempts that are over."""
    without: Listed[tuple[str, ...]] = ()
    """Ids of items to leave out. Scores are worked out again without them."""
    new_keys: bool = False
    """Mark the answers again by the keys that were served last, and work the scores out again."""
