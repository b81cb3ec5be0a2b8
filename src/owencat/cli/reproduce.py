"""`owencat reproduce`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from owencat.cli.options import add_options, given
from owencat.cli.reporting import add_report, check_report, command_of, show, write_report
from owencat.cli.show import print_json
from owencat.studies.reproduce import Reproducing, reproduce


def configure(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_options(parser, "the studies", Reproducing)
    add_report(parser)
    parser.add_argument("--json", action="store_true", help="print only the figures, as JSON")


def run(args: Namespace) -> None:
    """Show the papers' figures beside ours."""
    check_report(args)
    found = reproduce(**given(args, Reproducing))
    if args.json:
        print_json(found.summary())
    else:
        for title, findings, table in found.parts.values():
            show([replace(table, title=title)], findings)
    write_report(args, found, command=command_of("reproduce", args))
