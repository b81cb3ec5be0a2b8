"""The attributes in which a bank remembers what its items' categories stand for."""

import numpy as np

from owencat.cat.bank import Bank
from owencat.cat.unordered import CATEGORY_LABELS, stated_texts
from owencat.common.arrays import Flags
from owencat.common.errors import InputError
from owencat.content.labels import label_key
from owencat.io.bank_columns import names_in_cell
from owencat.models import NOMINAL


def takes_options(bank: Bank) -> Flags:
    """The items that are scored by the option chosen: nominal ones, and any that have labels."""
    labelled = np.array(stated_texts(bank, CATEGORY_LABELS)) != ""
    return np.asarray(labelled | (bank.model == NOMINAL))


def labels_of(bank: Bank) -> list[tuple[str, ...]]:
    """Each item's labels, in the order of its categories. They are empty where it has none."""
    labels = [tuple(names_in_cell(text)) for text in stated_texts(bank, CATEGORY_LABELS)]
    for item, own in enumerate(labels):
        if own and not len(own) == len(set(map(label_key, own))) == bank.categories[item]:
            raise InputError(
                f"item {bank.id_of(item)}: {CATEGORY_LABELS} is {'|'.join(own)!r:.60}, but it "
                f"needs a different label for each of {bank.categories[item]} categories"
            )
    return labels
