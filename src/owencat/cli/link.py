"""`owencat link`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from owencat.api.calibration import BaseOptions, link
from owencat.calibration.linking import Linking
from owencat.calibration.tables import ROWS_SHOWN, frame_table, link_table
from owencat.cli.options import add_json, add_options, given
from owencat.cli.reporting import add_report, check_report, command_line, write_report
from owencat.cli.show import print_json, say_written, show
from owencat.common.errors import InputError
from owencat.io.bank_output import write_bank
from owencat.io.banks import BankOptions
from owencat.io.output import check_output
from owencat.io.overwriting import Output


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("bank", metavar="BANK", help="the bank to move")
    parser.add_argument("base", metavar="BASE", help="the bank whose scale is kept")
    add_options(parser, "the link", Linking)
    group = parser.add_argument_group("output")
    group.add_argument("--out", type=Output, metavar="FILE", help="BANK on the scale of BASE")
    text = "write BASE as it is, followed by the items that it lacks"
    group.add_argument("--merge", action="store_true", help=text)
    add_report(group)
    add_json(group)
    add_options(parser, "reading BANK", BankOptions)
    add_options(parser, "reading BASE", BaseOptions)


def run(args: Namespace) -> None:
    """Link two banks."""
    if args.out:
        check_output(args.out)
    elif args.merge:
        raise InputError("--merge needs --out FILE")
    check_report(args)
    reading = given(args, BankOptions) | given(args, BaseOptions)
    result = link(args.bank, args.base, **given(args, Linking), **reading)
    if args.out:
        write_bank(result.merged if args.merge else result.bank, args.out)
    title = f"Link of {Path(args.bank).name} to {Path(args.base).name}"
    if args.json:
        print_json(result.summary())
    else:
        anchors = frame_table("Anchors, the largest gap first", result.anchors, ROWS_SHOWN)
        show([link_table(title, result), anchors])
    if args.out:
        say_written(args, args.out)
    command = command_line("link", args, bank=[args.bank, args.base], base=None, merge=None)
    write_report(args, result, title=title, command=command)
