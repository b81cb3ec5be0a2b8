"""The figures from plausible values, as tables."""

from typing import Any

from owencat.common.display import Number, Table, counted

_WEIGHTS = {
    "frequency": " The weights count people.",
    "sampling": " The weights are sampling weights; the errors do not allow for clusters.",
}


def population_tables(summary: dict[str, Any]) -> list[Table]:
    """A table for each ability, if a study's summary has figures from plausible values."""
    found = summary.get("plausible_values", {})
    each = found.get("by_dimension", {"theta": found} if "population" in found else {})
    return [_table(name, own, found) for name, own in each.items()]


def _table(ability: str, figures: dict[str, Any], about: dict[str, Any]) -> Table:
    groups = figures.get("groups", {})

    def cell(own: dict[str, Any], name: str, form: str = ".3f") -> Number:
        return Number(own.get(name), form, own.get(f"{name}_se"))

    rows = [
        [
            name,
            own["people"],
            cell(own, "mean"),
            cell(own, "sd"),
            *([cell(own, "gap", "+.3f")] if groups else []),
            *(cell(share, "share", ".1%") for share in own.get("above", ())),
        ]
        for name, own in [("Everyone", figures["population"]), *groups.items()]
    ]
    header = ["", "People", "Mean", "SD", *(f"Gap from {name}" for name in list(groups)[:1])]
    header += [f"At least {share['cut']:g}" for share in figures["population"].get("above", ())]
    title = f"The population's {ability}, from {counted(about['draws'], 'plausible value')}"
    errors = "± is a standard error." if about["draws"] > 1 else "Standard errors need two or more."
    return Table(title, header, rows, errors + _WEIGHTS.get(about["weighting"], ""))
