"""The attributes of items or of passages, typed as R types the columns of a CSV file."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from owencat.cat.requirement import squeezed
from owencat.common.arrays import Flags, Floats, Integers, Texts
from owencat.common.errors import InputError, did_you_mean, some

_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
TRUTHS = {"TRUE": 1.0, "True": 1.0, "true": 1.0, "FALSE": 0.0, "False": 0.0, "false": 0.0}


def as_number(text: str) -> float:
    """The number that a cell holds, or NaN."""
    try:
        number = TRUTHS[text] if text in TRUTHS else float(text.replace(",", "."))
    except ValueError:
        return np.nan
    return number if np.isfinite(number) and "_" not in text else np.nan


def _normalized(text: str) -> str:
    """Normalize text, because macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", text)


@dataclass(frozen=True)
class Column:
    """One attribute's values."""

    name: str
    texts: Texts

    @cached_property
    def missing(self) -> Flags:
        """Where there is no value."""
        return np.array([text in _MISSING for text in self.texts], dtype=bool)

    @cached_property
    def _numbers(self) -> Floats:
        numbers = np.array([as_number(text) for text in self.texts], dtype=np.float64)
        commas = [place for place, text in enumerate(self.texts) if "," in text]
        # A cell such as 1,234 may hold a thousands separator, so it is read as a decimal only if
        # another cell shows that commas are decimal.
        if all(_THOUSANDS.fullmatch(self.texts[place]) for place in commas):
            numbers[commas] = np.nan
        return numbers

    @cached_property
    def numeric(self) -> bool:
        """Whether every value is a number."""
        return bool((np.isnan(self._numbers) == self.missing).all())

    @cached_property
    def logical(self) -> bool:
        """Whether every value is TRUE or FALSE, or 1 or 0."""
        return bool(np.isin(self._numbers[~self.missing], (0, 1)).all())

    def numbers(self) -> Floats:
        """The values, with NaN for none."""
        if not self.numeric:
            stray = self.texts[np.isnan(self._numbers) & ~self.missing][0]
            raise InputError(f"{self.name} needs plain numbers, but has the value {stray!r:.60}")
        return self._numbers

    @cached_property
    def _by_text(self) -> dict[str, Integers]:
        places = np.flatnonzero(~self.missing)
        texts = np.array([_normalized(text) for text in self.texts], dtype=object)
        places = places[np.argsort(texts[places], kind="stable")]
        distinct, starts = np.unique(texts[places], return_index=True)
        return dict(zip(distinct.tolist(), np.split(places, starts)[1:], strict=True))

    @cached_property
    def _spellings(self) -> dict[float, list[str]]:
        spellings: dict[float, list[str]] = {}
        for text in self._by_text:
            spellings.setdefault(as_number(text), []).append(text)
        return spellings

    def _spelling(self, number: float) -> str | None:
        spellings = self._spellings.get(number, [])
        if len(spellings) > 1:
            raise InputError(
                f"{self.name} has both {spellings[0]} and {spellings[1]}. If they are one value, "
                "write it one way; if not, name each in quotes"
            )
        return spellings[0] if spellings else None

    def levels(self) -> dict[str, Integers]:
        """Map each value, in rising order, to the places that have it."""
        texts = map(self._spelling, sorted(self._spellings)) if self.numeric else self._by_text
        return {text: self._by_text[text] for text in texts if text}

    def level_of(self, value: str | float) -> Integers | None:
        """Where this value is found, whether it is written as a number or as text."""
        value = _normalized(value) if isinstance(value, str) else value
        if value == "":
            return np.flatnonzero(self.missing)
        if isinstance(value, str) and (value in self._by_text or not self.numeric):
            return self._by_text.get(value)
        text = self._spelling(as_number(value) if isinstance(value, str) else value)
        return None if text is None else self._by_text[text]


class Attributes:
    """Columns by name. R turns `Content Area` into `CONTENT.AREA`, so either finds it."""

    def __init__(self, unit: str, size: int, columns: Mapping[str, Texts]) -> None:
        self.unit, self.size = unit, size
        self.columns = {name: Column(name, texts) for name, texts in columns.items()}
        self._squeezed: dict[str, list[str]] = {}
        for name in columns:
            self._squeezed.setdefault(squeezed(name), []).append(name)

    def find(self, name: str) -> Column | None:
        """The column of this name, if there is one."""
        names = [name] if name in self.columns else self._squeezed.get(squeezed(name), [])
        if len(names) > 1:
            raise InputError(f"{name} could be any of the attributes {some(names)}")
        return self.columns[names[0]] if names else None

    def need(self, name: str) -> Column:
        """As `find`, for a column that must be there."""
        if (column := self.find(name)) is None:
            raise InputError(
                f"no {self.unit} attribute is called {name!r:.60}{did_you_mean(name, self.columns)}"
                f"; there are: {some(list(self.columns), 12)}"
            )
        return column
