"""py-irt's parameters.json and best_parameters.json, or the dict that its trainer exports."""

import json
from collections.abc import Mapping

import polars as pl

from owencat.common.errors import InputError
from owencat.io.bank_cells import multidimensional
from owencat.io.formats.banks import plain
from owencat.io.formats.banks.interface import BankFormat, BankSource
from owencat.io.tables import Table, read_table

# `lambdas` is the floor of py-irt's 3pl, and the ceiling of its 4pl, which has no floor.
_LAMBDAS = {"3pl": "c", "4pl": "d"}


def _content(source: BankSource) -> Mapping[str, object]:
    if isinstance(source.origin, Mapping):
        return source.origin
    if not source.head[0].lstrip().startswith("{") or '"item_ids"' not in source.text:
        return {}
    try:
        return dict(json.loads(source.text))
    except (ValueError, RecursionError):
        return {}  # The reader of JSON tables says what is wrong.


def _recognises(source: BankSource) -> bool:
    content = _content(source)
    return isinstance(content.get("item_ids"), Mapping) and isinstance(content.get("diff"), list)


def _tabulate(source: BankSource) -> Table:
    content = _content(source)
    roles = {"disc": "a", "diff": "b", "lambdas": _LAMBDAS.get(str(content.get("irt_model")))}
    ids = content["item_ids"]
    by_place = {str(place): name for place, name in ids.items()} if isinstance(ids, Mapping) else {}
    columns = {"id": [by_place.get(str(place)) for place in range(len(by_place))]}
    for name, role in roles.items():
        if (values := content.get(name)) is None:
            continue
        if not isinstance(values, list) or len(values) != len(by_place):
            raise InputError(f"{source.name}: {name} needs a value for each of item_ids")
        if any(isinstance(value, list) for value in values):
            raise multidimensional(source.name, f"each item has several {name}")
        # Without the model's name, `lambdas` stays as it is, and the user is asked about it.
        columns[role or name] = values
    columns.setdefault("a", [1] * len(by_place))
    cells = {name: [None if v is None else str(v) for v in row] for name, row in columns.items()}
    return read_table(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), subject=source.name)


FORMAT = BankFormat("py-irt", "py-irt", _recognises, None, plain.read, _tabulate, metric=1.0)
