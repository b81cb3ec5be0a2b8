"""`owencat bank check`, `convert`, `generate`, `form` and `table`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from owencat.api.forms import best_form, sum_table
from owencat.cat.design import Design
from owencat.cat.synthetic import Recipe, generate_bank
from owencat.cli.options import add_json, add_options, given
from owencat.cli.reporting import add_report, check_report, command_line, write_report
from owencat.cli.show import print_json, print_table, say, say_written, show
from owencat.cli.studies import Settings, add_bank
from owencat.common.display import counted, figure
from owencat.common.errors import printable, some
from owencat.io.bank_output import LAYOUTS, write_bank
from owencat.io.banks import BankOptions, read_bank_file, read_bank_to_copy
from owencat.io.output import check_output, write_table
from owencat.io.overwriting import Output
from owencat.studies.bank_check import CheckOptions, check_bank, models_in_words
from owencat.studies.short_forms import CONTENT_RULES, Assembling

MADE_UP = "made-up parameters"
_FOR_BOTH = ("prior", "dimension_priors", "cuts", "exclude", "pretest")
_FOR_A_FORM = (*_FOR_BOTH, *CONTENT_RULES, "max_items")
_FOR_A_TABLE = (*_FOR_BOTH, "scale", "bands")


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    check, convert, generate, form, table = (
        actions.add_parser(action.__name__.strip("_"), help=action.__doc__, allow_abbrev=False)
        for action in _ACTIONS
    )
    for command, action in zip((check, convert, generate, form, table), _ACTIONS, strict=True):
        command.description = action.__doc__
        command.usage = "%(prog)s [options]" if command is generate else "%(prog)s BANK [options]"
        command.set_defaults(action=action)
    add_options(check, "the check", CheckOptions)
    add_report(check)
    add_json(check)
    for command in (convert, generate):
        text = "the new bank: .csv, .tsv, .xlsx, .parquet or .json"
        command.add_argument("--out", type=Output, metavar="FILE", required=True, help=text)
        text = f"its layout: {', '.join(LAYOUTS)}. Default: owencat."
        command.add_argument("--to", metavar="LAYOUT", default="owencat", help=text)
    for command in (check, convert):
        command.add_argument("bank", metavar="BANK", help="a file, urry-a or urry-b")
        add_options(command, "reading the bank", BankOptions)
    add_options(generate, "the bank", Recipe)
    _configure_fixed(form, "the items to choose from", "the form's items, as a bank", _FOR_A_FORM)
    add_options(form, "the aim", Assembling)
    _configure_fixed(table, "the form's items", "a row for each sum", _FOR_A_TABLE)


def _configure_fixed(
    command: ArgumentParser, items: str, written: str, design: Collection[str]
) -> None:
    """Declare what `form` and `table` share. Of the design's options, each has only some."""
    text = (
        f"{items}: ids, ranges (q1..q8), patterns or ATTRIBUTE=VALUE. By default, the design's "
        "form or the whole bank."
    )
    command.add_argument("--form", metavar="IDS", default=SUPPRESS, help=text)
    text = f"{written}: .csv, .tsv, .xlsx, .parquet or .json"
    command.add_argument("--out", type=Output, metavar="FILE", help=text)
    add_json(command)
    add_options(command, "the design", Design, skip=Design.model_fields.keys() - design)
    add_bank(command)


def run(args: Namespace) -> None:
    """Do the action that was asked for."""
    args.action(args)


def _check(args: Namespace) -> None:
    """Show how a bank was understood, its suspect items, and where it can measure."""
    check_report(args)
    read = read_bank_file(args.bank, **given(args, BankOptions))
    found = check_bank(read.bank, **given(args, CheckOptions))
    summary = found.summary()
    summary |= {
        name: value for name, value in read._asdict().items() if name not in ("bank", "source")
    }
    if args.json:
        print_json(summary)
    else:
        _show(args.bank, summary)
        show(found.tables(), found.findings())
    title = f"Check of {Path(args.bank).name}"
    write_report(args, found, title=title, command=command_line("bank check", args))


def _show(name: str, summary: dict[str, Any]) -> None:
    metric = summary["metric"] if summary["metric"] == "normal" else f"D = {summary['metric']:g}"
    facts = {
        "Layout": f"{summary['layout']} (--format {summary['format']})",
        "Metric": f"{metric}, from {summary['metric_from']}",
        "Columns": ", ".join(f"{role} = {column}" for role, column in summary["columns"].items()),
        "Items": models_in_words(summary["models"]),
        "Abilities": some(summary.get("dimensions", ()), 20),
        "Selectable": figure(summary["selectable"]),
        "Without parameters": some(summary["uncalibrated"]),
        "Attributes": some(summary["attributes"], 20),
    }
    print_table(f"Bank {name}", None, [fact for fact in facts.items() if fact[1]])


def _convert(args: Namespace) -> None:
    """Write a bank in owencat's own layout, or in catR's or R mirt's."""
    check_output(args.out)
    bank = read_bank_to_copy(args.bank, **given(args, BankOptions))
    write_bank(bank, args.out, args.to)
    print(f"Wrote {len(bank):,} items to {args.out}")


def _generate(args: Namespace) -> None:
    """Write a bank of made-up parameters, for simulations."""
    check_output(args.out)
    bank = generate_bank(**given(args, Recipe))
    attributes = dict(bank.attributes) | {"note": np.full(len(bank), MADE_UP, dtype=object)}
    write_bank(bank.replace(attributes=attributes), args.out, args.to)
    print(f"Wrote {len(bank):,} items with {MADE_UP} to {args.out}")


def _form(args: Namespace) -> None:
    """Choose the best fixed form of a length, for a population or for cut scores."""
    if args.out:
        check_output(args.out)
    settings = Settings(args)
    options = settings.options_for(BankOptions, Design) | given(args, Assembling)
    found = best_form(settings.bank, **options)
    if args.out:
        write_bank(found.bank, args.out)
    if args.json:
        print_json(found.summary())
    else:
        say(f"The best form of {counted(len(found.ids), 'item')} for the {found.best_for}:")
        say(printable(",".join(found.ids)))
        show(found.tables())
    say_written(args, args.out)


def _table(args: Namespace) -> None:
    """Give the score for each sum of a fixed form's answers."""
    if args.out:
        check_output(args.out)
    settings = Settings(args)
    found = sum_table(settings.bank, **settings.options_for(BankOptions, Design))
    if args.out:
        write_table(found.frame(), args.out)
    if args.json:
        print_json(found.summary())
    elif args.out:
        show([], [*(table.note for table in found.tables()), *found.findings()])
    else:
        show(found.tables(), found.findings())
    say_written(args, args.out)


_ACTIONS = (_check, _convert, _generate, _form, _table)
