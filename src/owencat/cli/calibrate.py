"""`owencat calibrate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from owencat.api.calibration import ANCHOR_OPTIONS, Grouping, calibrate
from owencat.calibration.joint.structure import Structuring
from owencat.calibration.result import Calibration, correlation_table, group_table, summary_table
from owencat.calibration.setup import Calibrating
from owencat.calibration.tables import ROWS_SHOWN, ability_table, frame_table, parameter_table
from owencat.cli.options import add_json, add_options, given
from owencat.cli.reporting import add_report, check_report, command_line, write_report
from owencat.cli.show import print_json, say_written, show
from owencat.common.errors import InputError
from owencat.diagnostics.checks import Diagnosing
from owencat.io.bank_output import write_bank
from owencat.io.banks import BankOptions
from owencat.io.output import check_output, write_table
from owencat.io.overwriting import Output
from owencat.io.responses import ResponseOptions


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("responses", metavar="RESPONSES", help="a file, wide or long")
    add_options(parser, "the model", Calibrating)
    add_options(parser, "several abilities", Structuring)
    add_options(parser, "the people", Grouping)
    group = parser.add_argument_group("growing a bank")
    text = "hold this bank's items fixed, and put the others on its scale"
    group.add_argument("--anchor", metavar="BANK", help=text)
    text = "carry this table's columns into the bank, by id; its key column marks chosen options"
    group.add_argument("--questions", metavar="FILE", help=text)
    add_options(parser, "diagnostics", Diagnosing)
    group = parser.add_argument_group("output")
    group.add_argument(
        "--out", type=Output, metavar="FILE", help="the bank: .csv, .xlsx, .parquet or .json"
    )
    group.add_argument(
        "--statistics",
        type=Output,
        metavar="FILE",
        help="a row for each item: its fit and its flags",
    )
    add_report(group)
    add_json(group)
    group.add_argument("--no-diagnostics", action="store_true", help="only estimate")
    add_options(parser, "reading the responses", ResponseOptions)
    unwanted = BankOptions.model_fields.keys() - ANCHOR_OPTIONS
    add_options(parser, "reading the anchor bank", BankOptions, skip=unwanted)


def run(args: Namespace) -> int:
    """Calibrate, write the bank, and show how well it fits. Returns the exit status."""
    options = {name: value for name, value in vars(args).items() if name in ANCHOR_OPTIONS}
    for model in (Calibrating, Structuring, Grouping, Diagnosing, ResponseOptions):
        options |= given(args, model)
    if args.no_diagnostics and (args.report or args.statistics or given(args, Diagnosing)):
        raise InputError("--report, --statistics and --sample need the diagnostics")
    for path in filter(None, (args.out, args.statistics)):
        check_output(path)
    check_report(args)

    result = calibrate(args.responses, anchor=args.anchor, questions=args.questions, **options)
    if args.out:
        write_bank(result.bank, args.out)
    if args.statistics:
        write_table(result.diagnostics.items, args.statistics)
    title = f"Calibration of {Path(args.responses).name}"
    if args.json:
        print_json(result.summary(not args.no_diagnostics))
    else:
        _show(args, title, result)
    say_written(args, args.out, args.statistics)
    command = command_line("calibrate", args, statistics=None, no_diagnostics=None)
    write_report(args, result, title=title, command=command)
    # Fail if the fit did not converge, so that a script does not use the bank unawares. Under
    # --json, the summary says so instead.
    return int(not (result.converged or args.json))


def _show(args: Namespace, title: str, result: Calibration) -> None:
    diagnostics = None if args.no_diagnostics else result.diagnostics
    tables, remarks = [summary_table(title, result, diagnostics), group_table(result)], []
    tables.append(correlation_table(result))
    if diagnostics:
        tables.append(ability_table(diagnostics))
        tables.append(frame_table("Items to look at", diagnostics.flags, ROWS_SHOWN))
        remarks = diagnostics.notes + ["No item is flagged."] * diagnostics.flags.is_empty()
        remarks += diagnostics.cautions
    if result.several_abilities:
        remarks.append(
            "The bank has one ability, but the answers hold more: see the warning above."
        )
    if not args.out:
        tables.insert(0, parameter_table(result.bank, result.estimated, ROWS_SHOWN))
        remarks.append("Give --out FILE to keep the bank.")
    show(tables, remarks)
