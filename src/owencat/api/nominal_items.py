"""What a calibration does before and after the fit for items that are scored by their options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from owencat.calibration.setup import Calibrating
from owencat.cat.bank import Bank
from owencat.cat.merging import with_attributes
from owencat.cat.unordered import CATEGORY_LABELS, CATEGORY_POINTS, has_nominal, joined_points
from owencat.common.errors import InputError
from owencat.io.bank_columns import cell_of_names
from owencat.io.labels import takes_options
from owencat.io.options import ItemOptions
from owencat.io.response_options import NominalReading, ResponseOptions
from owencat.models import nominal


def with_nominal_items(
    reading: ResponseOptions, settings: Calibrating, anchor: Bank | None
) -> ResponseOptions:
    """The options for reading the responses, which say which items are nominal if any can be."""
    is_asked = nominal.MODEL.name in (settings.model, *settings.item_models.values())
    if not (is_asked or (anchor and takes_options(anchor).any())):
        return reading
    is_nominal = partial(settings.is_nominal, anchor)
    return NominalReading.model_construct(
        **dict(reading), is_nominal=is_nominal, anchor=anchor, sizes=settings.categories
    )


def refuse_nominal_items(ids: Sequence[str], settings: Calibrating, anchor: Bank | None) -> None:
    """The calibration of several abilities has one slope for each item and ability."""
    if has_nominal(anchor) or any(settings.is_nominal(anchor, name) for name in ids):
        raise InputError(
            "nominal items are calibrated on one ability at a time. Calibrate each ability's items "
            "with --items, and join the banks' rows into one battery"
        )


@dataclass(frozen=True)
class NewLabels:
    """The options of the items that are not anchors, by id."""

    items: Mapping[str, ItemOptions]

    @classmethod
    def of(
        cls, ids: Sequence[str], chosen: Mapping[int, ItemOptions], anchor: Bank | None
    ) -> "NewLabels":
        """From the options of every item that was read so."""
        held = {name for name, a in zip(anchor.ids, anchor.a, strict=True) if a} if anchor else ()
        return cls({ids[item]: own for item, own in chosen.items() if ids[item] not in held})

    @property
    def keyless(self) -> frozenset[str]:
        """Those that have no key."""
        return frozenset(name for name, own in self.items.items() if not own.points)

    def settings(self, given: Calibrating) -> Calibrating:
        """Options under which these items keep every category, and their keys are the high end."""
        if not self.items:
            return given
        sizes = {name: len(own.labels) for name, own in self.items.items()}
        changes = {"categories": given.categories | sizes}
        keys = {name: own.points for name, own in self.items.items()}
        return given.with_leanings(keys).model_copy(update=changes)

    def added_to(self, bank: Bank) -> Bank:
        """The bank with these items' labels and points among its attributes."""
        if not self.items:
            return bank
        columns = {CATEGORY_LABELS: [cell_of_names(own.labels) for own in self.items.values()]}
        if len(self.keyless) < len(self.items):
            columns[CATEGORY_POINTS] = [joined_points(own.points) for own in self.items.values()]
        return with_attributes(bank, columns, {name: row for row, name in enumerate(self.items)})
