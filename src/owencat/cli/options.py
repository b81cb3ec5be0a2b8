"""Flags made from the fields of an `Options` model, so that no option is declared twice."""

import re
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from typing import Any

from owencat.common.options import Options, choices_of


def add_options(
    parser: ArgumentParser, title: str, model: type[Options], skip: Collection[str] = ()
) -> None:
    """Add a flag for each field of the model. Values stay as text until the model checks them."""
    group = parser.add_argument_group(title)
    for name, field in model.model_fields.items():
        if name in skip:
            continue
        text = " ".join((field.description or "").split())
        choices = choices_of(field.annotation)
        if not set(choices) <= set(re.findall(r"[\w-]+", text)):
            text += f" One of: {', '.join(choices)}."
        if not (field.is_required() or field.default_factory) and field.default:
            default = field.default
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
            text += f" Default: {'yes' if shown is True else shown}."
        kind: dict[str, Any] = {"metavar": "…"}
        if field.annotation in (bool, bool | None):
            kind = {"action": BooleanOptionalAction}
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, default=SUPPRESS, help=text.replace("%", "%%"), **kind)


def add_json(parser: ArgumentParser | Any) -> None:
    """Add the --json flag."""
    parser.add_argument("--json", action="store_true", help="print only the summary, as JSON")


def given(args: Namespace, model: type[Options]) -> dict[str, Any]:
    """The model's options that were given on the command line."""
    return {name: value for name, value in vars(args).items() if name in model.model_fields}
