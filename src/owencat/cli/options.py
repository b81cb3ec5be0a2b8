"""Flags made from the fields of an `Options` model, so that no option is declared twice."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from typing import Any, Literal, get_args, get_origin

from owencat.core.options import Options


def add_options(
    parser: ArgumentParser, title: str, model: type[Options], skip: Collection[str] = ()
) -> None:
    """A flag for each field. Values stay text here; the model checks them."""
    group = parser.add_argument_group(title)
    for name, field in model.model_fields.items():
        if name in skip:
            continue
        text = " ".join((field.description or "").split())
        if get_origin(field.annotation) is Literal:
            text += f" One of: {', '.join(map(str, get_args(field.annotation)))}."
        if not (field.is_required() or field.default_factory) and field.default:
            default = field.default
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
            text += f" Default: {shown}."
        kind: dict[str, Any] = (
            {"action": BooleanOptionalAction} if field.annotation is bool else {"metavar": "…"}
        )
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, default=SUPPRESS, help=text.replace("%", "%%"), **kind)


def given(args: Namespace, model: type[Options]) -> dict[str, Any]:
    """The model's options that were given on the command line."""
    return {name: value for name, value in vars(args).items() if name in model.model_fields}
