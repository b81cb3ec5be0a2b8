"""How to read a table of responses."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from owencat.common.options import Listed, Paired
from owencat.io.tables import TableOptions


class ResponseOptions(TableOptions):
    """How to read responses. A blank, NA or a full stop means that an item was not presented."""

    items: Listed[tuple[str, ...]] = ()
    """The columns that are items, as names, ranges (q1..q20) or patterns (fear*). By default, the
    bank's items or, without a bank, the columns that hold scores."""
    missing: Listed[tuple[str, ...]] = ()
    """More codes that mean not presented, as in 9,-99."""
    omitted: Listed[tuple[str, ...]] = ()
    """Codes for an item that was presented but not answered; `blank` is an empty cell."""
    omits: Literal["wrong", "skipped"] | None = None
    """How an omitted item counts."""
    key: Any = None
    """The right options: in the order of the columns (1,4,2 or ADB), a file of item and key, or
    the name of the bank's column that holds them."""
    coding: int | None = Field(default=None, ge=0, le=1)
    """Whether the lowest category is written 0 or 1. Give it if the data do not show it."""
    highest: int | None = Field(default=None, ge=1)
    """The highest number that is an answer. Give it if that could be taken for a missing code."""
    language: str | None = None
    """The language in which people typed their answers, such as de, for reading numbers."""
    weights: str | None = None
    """The column of frequencies or sampling weights."""
    carry: Listed[tuple[str, ...]] = ()
    """Columns that describe people, and are never scored."""
    layout: str | None = None
    """A Fortran format for fixed-width records, such as (I4,100I1)."""
    header: bool | None = None
    """Whether the first row of the responses names the columns, where the cells do not show it."""
    item_rows: bool = False
    """Read each row as an item and each column as a person. The first column often shows this."""
    response_columns: Paired[dict[Literal["id", "item", "response", "answers"], str]] = Field(
        default_factory=dict
    )
    """Columns with unusual names: id=NAME; item=NAME,response=NAME in a long file; answers=NAME
    for a column of strings that have one character for each item."""
    response_where: Paired[dict[str, str]] = Field(default_factory=dict)
    """COLUMN=VALUE: read only these rows of the responses, such as one wave."""
    response_sheet: str | None = None
    """The sheet of the responses, if it is not the one that --sheet names."""
    order: str | None = None
    """For answers without item names, the bank's column that gives their order. The word `bank`
    means the order of the bank's rows."""
    skip_unknown: bool = False
    """Leave out answers to items that the bank does not have."""

    @property
    def are_options(self) -> bool:
        """Whether the cells are known to hold chosen options, whose order means nothing."""
        return self.key is not None

    @model_validator(mode="after")
    def _omits_are_explained(self) -> Self:
        if self.omitted and not self.omits:
            raise ValueError("say how omitted items count: --omits wrong or --omits skipped")
        if self.omits and not self.omitted:
            raise ValueError("--omits needs the codes that it applies to, as in --omitted 8,blank")
        if both := set(self.missing) & set(self.omitted):
            raise ValueError(f"the code {min(both)} cannot be both missing and omitted")
        return self


class NominalReading(ResponseOptions):
    """How to read responses for a calibration that has nominal items."""

    is_nominal: Callable[[str], bool]
    """Whether a new item is one of them."""
    anchor: Any
    """The bank of the items that are not new, if any."""
    sizes: dict[str, int]
    """The numbers of categories that the user stated."""

    @property
    def are_options(self) -> bool:
        """The cells of nominal items always are."""
        return True
